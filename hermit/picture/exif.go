package picture

import (
	"bytes"
	"encoding/binary"
	"image"
)

// exif returns the EXIF block of an image file, or nil.
func exif(format string, file []byte) []byte {
	label := []byte("Exif\x00\x00")
	switch format {
	case "jpeg": // segments: 0xFF, kind, length with itself; they end at the scan
		for b := from(file, 2); len(b) >= 4 && b[0] == 0xFF && b[1] != 0xDA; {
			if b[1] == 0xFF { // padding
				b = b[1:]
				continue
			}
			if block, ok := bytes.CutPrefix(b[4:], label); ok && b[1] == 0xE1 {
				return block
			}
			b = from(b, 2+uint64(binary.BigEndian.Uint16(b[2:])))
		}
	case "png": // chunks: length, kind, data, checksum
		for b := from(file, 8); len(b) >= 8; b = from(b, 12+uint64(binary.BigEndian.Uint32(b))) {
			if string(b[4:8]) == "eXIf" {
				return b[8:]
			}
		}
	case "webp": // chunks: kind, length, data padded to an even length
		for b := from(file, 12); len(b) >= 8; b = from(b, (9+uint64(binary.LittleEndian.Uint32(b[4:])))&^1) {
			if string(b[:4]) == "EXIF" {
				return bytes.TrimPrefix(b[8:], label)
			}
		}
	}
	return nil
}

// from returns what follows the first n bytes of b, if anything does.
func from(b []byte, n uint64) []byte { return b[min(n, uint64(len(b))):] }

// orientation reads that tag of an EXIF block. Without it the image is upright, 1.
func orientation(block []byte) uint16 {
	const tag, entrySize = 0x0112, 12
	if len(block) < 8 {
		return 1
	}
	var order binary.ByteOrder = binary.BigEndian
	if block[0] == 'I' {
		order = binary.LittleEndian
	}
	table := from(block, uint64(order.Uint32(block[4:])))
	if len(table) < 2 {
		return 1
	}
	for n, e := order.Uint16(table), table[2:]; n > 0 && len(e) >= entrySize; n, e = n-1, e[entrySize:] {
		if order.Uint16(e) == tag {
			return order.Uint16(e[8:])
		}
	}
	return 1
}

// upright turns the pixels, since the copy carries no tag.
func upright(src *image.RGBA, orientation uint16) *image.RGBA {
	if orientation < 2 || orientation > 8 {
		return src
	}
	mirror := orientation == 2 || orientation == 3 || orientation >= 7
	flip := orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7
	transpose := orientation >= 5
	w, h := src.Rect.Dx(), src.Rect.Dy()
	bounds := src.Rect
	if transpose {
		bounds = image.Rect(0, 0, h, w)
	}
	dst := image.NewRGBA(bounds)
	for y := range h {
		for x := range w {
			to := image.Pt(x, y)
			if mirror {
				to.X = w - 1 - x
			}
			if flip {
				to.Y = h - 1 - y
			}
			if transpose {
				to.X, to.Y = to.Y, to.X
			}
			dst.SetRGBA(to.X, to.Y, src.RGBAAt(x, y))
		}
	}
	return dst
}
