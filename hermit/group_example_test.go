//go:build unix

package hermit_test

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A group goes around any command, and needs no fleet.
func ExampleGroup() {
	group := hermit.Group{Grace: 100 * time.Millisecond}
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	// Both sleeps ignore SIGTERM, and the first loses its parent. Neither is left.
	err := group.Run(ctx, exec.Command("sh", "-c", `trap "" TERM; (sleep 600 &); sleep 600`))
	fmt.Println(err)
	// Output: context deadline exceeded
}
