package picture_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"log"

	"github.com/hermitkit/hermitkit/hermit/picture"
)

func ExampleShrink() {
	var screenshot, forModel bytes.Buffer
	if err := png.Encode(&screenshot, image.NewGray(image.Rect(0, 0, 200, 3600))); err != nil {
		log.Fatal(err)
	}
	info, err := picture.Shrink(&forModel, &screenshot)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(info.Shrunk, info.Format, info.Width, info.Height)
	// Output: true png 100 1800
}
