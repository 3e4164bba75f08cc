package internal

import (
	"fmt"
	"strconv"
	"strings"
)

// Tokens writes a count as people read it: 950, 9.5k, 95k, 2.9M.
func Tokens(n int64) string {
	size, unit := float64(n), ""
	for _, next := range []string{"k", "M", "B"} {
		if size >= 999.5 {
			size /= 1000
			unit = next
		}
	}
	decimals := 0
	if size < 10 {
		decimals = 1
	}
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', decimals, 64), ".0") + unit
}

// Dollars writes a cost to the cent, and never a small one as nothing.
func Dollars(cost float64) string {
	if 0 < cost && cost < 0.005 {
		return "under $0.01"
	}
	return fmt.Sprintf("$%.2f", cost)
}
