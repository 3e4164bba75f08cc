package telegram

import (
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// firstRune and lastRune take the edge of a text for a space.
func firstRune(s string) rune {
	if s == "" {
		return ' '
	}
	r, _ := utf8.DecodeRuneInString(s)
	return r
}

func lastRune(s string) rune {
	if s == "" {
		return ' '
	}
	r, _ := utf8.DecodeLastRuneInString(s)
	return r
}

// letter reports whether r is part of a word or number, in any script.
func letter(r rune) bool {
	if r <= unicode.MaxASCII {
		return unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	return unicode.In(r, unicode.L, unicode.N, unicode.Mn, unicode.Mc) && !unicode.Is(unicode.Variation_Selector, r)
}

// alphabetic reports whether r is a digit, or a letter of a script in which
// every word stands apart. Arabic, Hebrew and Korean attach small words.
func alphabetic(r rune) bool {
	return letter(r) && unicode.In(r, unicode.Latin, unicode.Nd, unicode.Greek, unicode.Cyrillic, unicode.Inherited) &&
		!unicode.Is(arabicVowels, r)
}

var arabicVowels = &unicode.RangeTable{R16: []unicode.Range16{{Lo: 0x64b, Hi: 0x670, Stride: 1}}}

// unspaced reports whether r is of a script that needs no space after a word.
func unspaced(r rune) bool {
	const longVowel, fullWidthPunctuation = "ー", "、。，：；！？「」『』（）【】《》"
	return r > unicode.MaxLatin1 && (oneOf(r, longVowel+fullWidthPunctuation) || unicode.In(r,
		unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan))
}

func rightToLeft(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Arabic, unicode.Hebrew, unicode.Syriac, unicode.Thaana, unicode.Nko, unicode.Adlam)
}

// columns returns the width of s in a fixed-width font.
func columns(s string) int { return uniseg.StringWidth(s) }

// characterEnds reports for each n up to len(glyphs) whether glyphs[:n] ends
// with a whole character: an emoji, a flag, a letter with its accents.
func characterEnds(glyphs []glyph) []bool {
	const viramas = "\u094d\u09cd\u0acd\u0b4d\u0c4d\u0d4d\u1039\u17d2" // they tie the next consonant on
	runes := make([]rune, len(glyphs))
	for i, g := range glyphs {
		runes[i] = g.r
	}
	ends := make([]bool, len(glyphs)+1)
	ends[0] = true
	rest := string(runes)
	for n, state := 0, -1; rest != ""; {
		var character string
		character, rest, _, state = uniseg.FirstGraphemeClusterInString(rest, state)
		n += utf8.RuneCountInString(character)
		ends[n] = !oneOf(lastRune(character), viramas) || !unicode.IsLetter(firstRune(rest))
	}
	return ends
}
