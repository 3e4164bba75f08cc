package picture_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/color"
	"image/color/palette"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/picture"
)

// quarters is red and green above blue and white, as the files in testdata
// are. Those were written by Pillow, and the turned ones have orientation 6.
func quarters(w, h int) image.Image {
	img := image.NewRGBA(image.Rect(0, 0, w, h))
	for i, c := range []color.RGBA{{255, 0, 0, 255}, {0, 255, 0, 255}, {0, 0, 255, 255}, {255, 255, 255, 255}} {
		draw.Draw(img, image.Rect(0, 0, w/2, h/2).Add(image.Pt(i%2*w/2, i/2*h/2)), image.NewUniform(c), image.Point{}, draw.Src)
	}
	return img
}

// corners spells the colours of the four corners, in reading order.
func corners(img image.Image) (letters string) {
	w, h := img.Bounds().Dx()-1, img.Bounds().Dy()-1
	for _, p := range []image.Point{{0, 0}, {w, 0}, {0, h}, {w, h}} {
		r, g, b, _ := img.At(p.X, p.Y).RGBA()
		letters += string("kbg?r??w"[r>>15<<2|g>>15<<1|b>>15])
	}
	return letters
}

func encode(t testing.TB, format string, img image.Image) []byte {
	var b bytes.Buffer
	switch format {
	case "png":
		is.New(t).NoErr(png.Encode(&b, img))
	case "jpeg":
		is.New(t).NoErr(jpeg.Encode(&b, img, nil))
	case "gif":
		is.New(t).NoErr(gif.Encode(&b, img, &gif.Options{NumColors: 256, Drawer: draw.Src}))
	}
	return b.Bytes()
}

func sample(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	is.New(t).NoErr(err)
	return data
}

// shrunk requires a copy, and that Info tells the truth about it.
func shrunk(t *testing.T, file []byte) (image.Image, string) {
	is := is.New(t)
	is.Helper()
	var out bytes.Buffer
	info, err := picture.Shrink(&out, bytes.NewReader(file))
	is.NoErr(err)
	img, format, err := image.Decode(&out)
	is.NoErr(err)
	is.Equal(info, picture.Info{Shrunk: true, Format: format, Width: img.Bounds().Dx(), Height: img.Bounds().Dy()})
	return img, format
}

func TestEachFormatShrinks(t *testing.T) {
	wide, tall := image.Pt(1800, 48), image.Pt(48, 1800)
	for name, c := range map[string]struct {
		file            []byte
		format, corners string
		size            image.Point
	}{
		"png":         {encode(t, "png", quarters(2400, 64)), "png", "rgbw", wide},
		"jpeg":        {encode(t, "jpeg", quarters(64, 2400)), "jpeg", "rgbw", tall},
		"gif":         {encode(t, "gif", quarters(2400, 64)), "png", "rgbw", wide},
		"lossy webp":  {sample(t, "lossy.webp"), "jpeg", "rgbw", wide},
		"turned webp": {sample(t, "turned.webp"), "png", "brwg", tall},
		"turned png":  {sample(t, "turned.png"), "png", "brwg", tall},
		"turned jpeg": {sample(t, "turned.jpg"), "jpeg", "brwg", tall},
	} {
		t.Run(name, func(t *testing.T) {
			is := is.New(t)
			img, format := shrunk(t, c.file)
			is.Equal(format, c.format)
			is.Equal(img.Bounds().Size(), c.size)
			is.Equal(corners(img), c.corners)
		})
	}
}

func TestEachOrientation(t *testing.T) {
	is := is.New(t)
	plain := encode(t, "jpeg", quarters(1900, 32))
	// From 1 to 8, these are what Pillow's exif_transpose gives.
	for tag, want := range []string{"rgbw", "rgbw", "grwb", "wbgr", "bwrg", "rbgw", "brwg", "wgbr", "gwrb", "rgbw"} {
		tiff := "II*\x00\x08\x00\x00\x00\x01\x00\x12\x01\x03\x00\x01\x00\x00\x00" + string(rune(tag)) + "\x00\x00\x00"
		segment := append([]byte{0xFF, 0xE1, 0, byte(8 + len(tiff))}, "Exif\x00\x00"+tiff...)
		img, _ := shrunk(t, slices.Concat(plain[:2], segment, plain[2:]))
		is.Equal(corners(img), want)
	}
}

func TestASmallImageIsLeftAlone(t *testing.T) {
	is := is.New(t)
	var out bytes.Buffer
	info, err := picture.Shrink(&out, bytes.NewReader(encode(t, "png", quarters(1800, 2))))
	is.NoErr(err)
	is.Equal(info, picture.Info{Format: "png", Width: 1800, Height: 2})
	info, err = picture.Shrink(&out, bytes.NewReader(sample(t, "small.webp")))
	is.NoErr(err)
	is.Equal(info, picture.Info{Format: "webp", Width: 8, Height: 8})
	is.Equal(out.Len(), 0)
}

func TestScalingKeepsShapeAndBrightness(t *testing.T) {
	is := is.New(t)
	random := rand.New(rand.NewPCG(1, 2))
	mean := func(img image.Image) (sum float64) {
		size := img.Bounds().Size()
		for i := range size.X * size.Y {
			r, _, _, _ := img.At(i%size.X, i/size.X).RGBA()
			sum += float64(r>>8) / float64(size.X*size.Y)
		}
		return sum
	}
	for range 20 {
		w, h := 1801+random.IntN(1<<random.IntN(14)), 1+random.IntN(12)
		if random.IntN(2) == 0 {
			w, h = h, w
		}
		src := image.NewGray(image.Rect(0, 0, w, h))
		for i := range src.Pix {
			src.Pix[i] = uint8(random.IntN(1 + i*255/len(src.Pix)))
		}
		img, _ := shrunk(t, encode(t, "png", src))
		size := img.Bounds().Size()
		is.Equal(max(size.X, size.Y), picture.MaxSide)
		is.True(math.Abs(float64(min(size.X, size.Y))-float64(min(w, h)*picture.MaxSide)/float64(max(w, h))) < 1)
		is.True(math.Abs(mean(img)-mean(src)) < 0.25)
		is.True(img.(*image.RGBA).Opaque()) // every pixel was written in full
	}
}

func TestWhatAFrameDoesNotCoverStaysClear(t *testing.T) {
	is := is.New(t)
	var file bytes.Buffer
	is.NoErr(gif.EncodeAll(&file, &gif.GIF{
		Image: []*image.Paletted{image.NewPaletted(image.Rect(1800, 0, 3600, 4), palette.Plan9)}, Delay: []int{0},
		Config: image.Config{Width: 3600, Height: 4},
	}))
	img, _ := shrunk(t, file.Bytes())
	is.Equal(img.At(899, 0), color.NRGBA{})
	is.Equal(img.At(900, 0), color.NRGBA{A: 255})
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAbsurdDimensionsAreRefusedBeforeDecoding(t *testing.T) {
	is := is.New(t)
	for _, size := range [][2]uint32{{50_000, 50_000}, {8001, 8000}, {1, 60_000_000}} {
		file := encode(t, "png", quarters(2, 2))
		binary.BigEndian.PutUint32(file[16:], size[0])
		binary.BigEndian.PutUint32(file[20:], size[1])
		binary.BigEndian.PutUint32(file[29:], crc32.ChecksumIEEE(file[12:29]))
		is.True(allocated(func() {
			_, err := picture.Shrink(io.Discard, bytes.NewReader(file))
			is.True(errors.Is(err, hermit.ErrTooLarge))
		}) < 1<<20)
	}
}

func TestScalingAddsLittleToTheDecodedImage(t *testing.T) {
	const w, h = 20_000, 200
	file := encode(t, "png", image.NewGray(image.Rect(0, 0, w, h)))
	is.New(t).True(allocated(func() { shrunk(t, file) }) < w*h+3<<20)
}

func TestAnEndlessFileIsRefused(t *testing.T) {
	endless := io.MultiReader(bytes.NewReader(sample(t, "turned.png")), rand.NewChaCha8([32]byte{}))
	_, err := picture.Shrink(io.Discard, endless)
	is.New(t).True(errors.Is(err, hermit.ErrTooLarge))
}

func TestBadInputIsAnError(t *testing.T) {
	is := is.New(t)
	var out bytes.Buffer
	_, err := picture.Shrink(&out, bytes.NewReader([]byte("<svg/>")))
	is.True(errors.Is(err, image.ErrFormat))
	file := sample(t, "turned.png")
	_, err = picture.Shrink(&out, bytes.NewReader(file[:len(file)/2]))
	is.True(err != nil)
	_, err = picture.Shrink(&out, io.MultiReader(bytes.NewReader(file[:100]), iotest.ErrReader(os.ErrClosed)))
	is.True(errors.Is(err, os.ErrClosed))
	is.Equal(out.Len(), 0)
}
