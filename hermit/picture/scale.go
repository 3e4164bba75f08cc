package picture

import (
	"image"
	"image/draw"
)

// scale fits a canvas of w×h, on which src lies, within MaxSide. Each pixel is
// the mean of the area that it covers, so small print stays legible. It works a
// row at a time: x/image/draw would take 350 MB more for a phone's photo.
func scale(src image.Image, w, h int) *image.RGBA {
	long := max(w, h)
	dw, dh := max(1, (w*MaxSide+long/2)/long), max(1, (h*MaxSide+long/2)/long)
	dst := image.NewRGBA(image.Rect(0, 0, dw, dh))
	row := image.NewRGBA(image.Rect(0, 0, w, 1))
	narrow, sums := make([]int64, 4*(dw+1)), make([]int64, 4*dw)
	area := int64(w) * int64(h)
	for y := range h {
		clear(row.Pix)
		draw.Draw(row, row.Rect, src, image.Pt(0, y), draw.Src)
		clear(narrow)
		for x := range w {
			to, share, rest := split(x, w, dw)
			for c, v := range row.Pix[4*x : 4*x+4] {
				narrow[4*to+c] += int64(v) * share
				narrow[4*to+4+c] += int64(v) * rest
			}
		}
		to, share, rest := split(y, h, dh)
		complete := (y+1)*dh >= (to+1)*h
		for i := range sums {
			if sums[i] += narrow[i] * share; complete {
				dst.Pix[to*dst.Stride+i] = uint8((sums[i] + area/2) / area)
				sums[i] = narrow[i] * rest
			}
		}
	}
	return dst
}

// split says where pixel i of n falls among m larger pixels: share parts in m
// of it go to pixel to, and the rest to the next.
func split(i, n, m int) (to int, share, rest int64) {
	to = i * m / n
	share = int64(min(m, (to+1)*n-i*m))
	return to, share, int64(m) - share
}
