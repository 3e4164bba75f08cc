package picture

import (
	"os"
	"testing"
)

// FuzzOrientation looks for a panic or a loop.
func FuzzOrientation(f *testing.F) {
	for format, name := range map[string]string{"jpeg": "turned.jpg", "png": "turned.png", "webp": "turned.webp"} {
		file, err := os.ReadFile("testdata/" + name)
		if got := orientation(exif(format, file)); err != nil || got != 6 {
			f.Fatalf("%s: orientation %d, error %v", name, got, err)
		}
		f.Add(file)
	}
	f.Fuzz(func(_ *testing.T, file []byte) {
		for _, format := range []string{"jpeg", "png", "webp"} {
			orientation(exif(format, file))
		}
		orientation(file)
	})
}
