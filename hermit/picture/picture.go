// Package picture shrinks an image for a model. One image that is too large
// stays in the conversation and fails every later turn.
//
// It reads PNG, JPEG, GIF and WebP, and needs nothing else of this module but
// its errors.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // for image.Decode
	"image/jpeg"
	"image/png"
	"io"

	_ "golang.org/x/image/webp" // for image.Decode

	"github.com/hermitkit/hermitkit/hermit"
)

// MaxSide is the most pixels that a side of an image for a model may have.
const MaxSide = 1800

// These bound the memory: the file and one decoded copy are held, and the
// scaling adds only rows. A phone's 50-megapixel photo passes.
const (
	maxBytes  = 64 << 20
	maxPixels = 64_000_000
	maxLength = 65535
)

// Info describes the image to give to the model.
type Info struct {
	// Shrunk says that it is the copy that was written, and not the original.
	Shrunk bool
	// Format is "png", "jpeg", "gif" or "webp", and serves as a file's
	// extension. A copy is always one of the first two.
	Format        string
	Width, Height int
}

// Shrink writes to dst a copy of the image in src with no side over MaxSide,
// turned upright as its EXIF orientation says. An animation gives its first
// frame. If the image fits as it is, Shrink reads only its header and writes
// nothing.
//
// The error wraps image.ErrFormat if src is no image of a known kind, and
// hermit.ErrTooLarge, before any pixel is decoded, if it has over 64 million
// pixels, over 65,535 on a side, or over 64 MiB.
func Shrink(dst io.Writer, src io.Reader) (Info, error) {
	var file bytes.Buffer
	src = io.TeeReader(io.LimitReader(src, maxBytes+1), &file)
	size, format, err := image.DecodeConfig(src)
	switch w, h := size.Width, size.Height; {
	case errors.Is(err, image.ErrFormat):
		return Info{}, fmt.Errorf("%w: use PNG, JPEG, GIF or WebP", err)
	case err != nil:
		return Info{}, fmt.Errorf("read the image's header: %w", err)
	case w <= 0 || h <= 0:
		return Info{}, errors.New("the image has no pixels")
	case max(w, h) <= MaxSide:
		return Info{Format: format, Width: w, Height: h}, nil
	case max(w, h) > maxLength || int64(w)*int64(h) > maxPixels:
		return Info{}, fmt.Errorf("an image of %d×%d pixels is %w: crop it or scale it down", w, h, hermit.ErrTooLarge)
	}
	if _, err := io.Copy(io.Discard, src); err != nil {
		return Info{}, err
	}
	if file.Len() > maxBytes {
		return Info{}, fmt.Errorf("an image of over %d MiB is %w: compress it", maxBytes>>20, hermit.ErrTooLarge)
	}
	full, _, err := image.Decode(bytes.NewReader(file.Bytes()))
	if err != nil {
		return Info{}, fmt.Errorf("decode the %s image: %w", format, err)
	}
	small := upright(scale(full, size.Width, size.Height), orientation(exif(format, file.Bytes())))
	info := Info{Shrunk: true, Format: "png", Width: small.Rect.Dx(), Height: small.Rect.Dy()}
	if _, lossy := full.(*image.YCbCr); lossy || format == "jpeg" {
		info.Format = "jpeg"
		return info, jpeg.Encode(dst, small, &jpeg.Options{Quality: 90})
	}
	return info, png.Encode(dst, small)
}
