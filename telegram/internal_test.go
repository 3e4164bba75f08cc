package telegram

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"
)

func TestIdleChatsAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		var b Bot
		held := b.pacer.enter("held", classFree)
		held.blocked = time.Now().Add(24 * time.Hour)
		b.pacer.leave(held, classFree)
		for chat := range 5000 {
			is.NoErr(b.paced(t.Context(), fmt.Sprint(chat), classAnswer, func() error { return nil }))
			time.Sleep(time.Second)
		}
		is.True(len(b.pacer.lanes) < 200)
		is.True(b.pacer.blockedFor("held") > 0)
	})
}

func FuzzUpdate(f *testing.F) {
	f.Add(`{"message":{"text":"😀 a","entities":[{"type":"text_link","offset":1,"length":9223372036854775807},{"type":"mention","offset":-1}]}}`)
	f.Add(`{"edited_message":{"caption":"/a@b c","photo":[{}],"reply_to_message":{"sticker":{}}}}`)
	f.Add(`{"message":{"rich_message":{"blocks":[{"type":"table","cells":[[],[{"colspan":99,"text":["a",null]}]]},{"items":[{}]},null]}}}`)
	f.Add(`{"callback_query":{"data":"d","message":{}}}`)
	f.Fuzz(func(t *testing.T, data string) {
		u, _ := parseUpdate([]byte(data))
		m, ok := u.toMessage(Identity{ID: 1, Username: "b"})
		if ok && (m.ID == "" || m.Chat.ID == "" || m.Text+m.Button+m.MovedTo == "" && m.Files == nil) {
			t.Fatalf("%s became %+v", data, m)
		}
	})
}

func BenchmarkPreview(b *testing.B) {
	for _, size := range []int{20 << 10, 4 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			const line = "Some **bold** words, and `code`.\n"
			text := strings.Repeat(line, size/len(line))
			var p preview
			p.of(text)
			for b.Loop() {
				p.of(text)
			}
		})
	}
}
