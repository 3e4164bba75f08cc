package internal

import (
	"testing"

	"github.com/matryer/is"
)

func TestAmountsReadWell(t *testing.T) {
	is := is.New(t)
	for n, want := range map[int64]string{0: "0", 7: "7", 999: "999", 1000: "1k", 9540: "9.5k", 9990: "10k", 95_400: "95k", 999_600: "1M", 2_862_000: "2.9M", 31e9: "31B"} {
		is.Equal(Tokens(n), want)
	}
	for cost, want := range map[float64]string{0: "$0.00", 0.0004: "under $0.01", 0.006: "$0.01", 11.568: "$11.57"} {
		is.Equal(Dollars(cost), want)
	}
}
