package hook

import (
	"go/scanner"
	"go/token"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
)

// In each sample, the lines that count say "yes" and all that only looks like one says "no".
var samples = map[string]string{
	"a.js": "#!/usr/bin/env node\nconst u = 'http://no', r = /https?:\\/\\/no[/]/g // yes\nx = a / b // yes / c\n" +
		"if (a) /\\/\\/no/.test(b)\nt = `no // ${f(`// no`, {a: 1} /* yes */)} // no`\ni++ / 2 // yes\nreturn /[//]no/\n" +
		"/** no */\n// eslint-disable-next-line no\n/* yes\n * yes */\n// no HUMAN-APPROVED\n// -----\n",
	"a.tsx": "const f = <T,>(x: T) => <a href=\"//no\" /* yes */>it's http://no {/* yes */}<b/></a> // yes\n" +
		"type F = <T>(x: T) => T // yes\nif (a < b) c() // yes\nx! / 2 // yes / 3\n",
	"a.go": "// Copyright no\n\n//go:build no\n\n// Package a no.\npackage a\n\n// T no.\ntype T struct {\n\t// A no.\n\tA int\n}\n\n// yes\n\n" +
		"// F no.\nfunc F() {\n\t// yes\n\tvar s = `\\` + \"// no\" + string('\"') // yes\n\tg() //nolint:no\n}\n",
	"a.py":       "#!/usr/bin/python\n# -*- coding: no -*-\ndef f():\n    \"\"\"no\n    # no\"\"\"\n    return '#no' + r'\\'#no' // 2  # yes\nimport x  # noqa: no\n",
	"a.rs":       "/// no\nfn f<'a>(x: &'a str) { // yes\n let s = r#\"\" // no\"#; let c = '\"'; /* yes /* a */ b */ }\n",
	"a.cpp":      "#include <no>\nauto s = R\"x()\" // no)x\"; int n = 1'000; // yes\n",
	"a.cs":       "var p = @\"no\\\"\" // no\\\"; // yes\n/// <summary>no</summary>\n",
	"a.java":     "/*\n * Copyright no\n */\nString s = \"\"\"\n // no\n \"\"\"; // yes\n",
	"a.kt":       "val s = \"${m[\"// no\"]}\" // yes\n",
	"a.rb":       "# frozen_string_literal: no\n# no\ndef f\n  \"#{g(\"#no\")}\".split /#no/ # yes\n  %w[#no [a]] + <<~E\n  # no\n  E\nend\n=begin\nyes\n=end\n",
	"a.php":      "<a href=//no>it's</a><?php\n#[No]\n$a = '#no'; # yes\n$b = <<<E\n// no\nE;\n// yes\n",
	"a.sh":       "#!/bin/sh\n# shellcheck disable=no\necho $# ${#no} a#no '# no' # yes\ncat <<E\n# no\nE\n",
	"a.yml":      "a: it's http://x#no # yes\nb: \"# no\"\nc: |\n  # no\n# yes\nd:\n  - run: |\n      # no\n    # yes\n",
	"a.toml":     "a = 'no\\' # yes\nb = \"#no\"\n",
	"a.sql":      "select '-- no', 'it''s' -- yes\n",
	"a.lua":      "s = [[-- no]] -- yes\n--[==[ yes ]==]\n---no\n",
	"a.css":      "a { background: url(//no/*.png) } /* yes */\n",
	"a.tf":       "a = \"#no\" # yes\nb = <<-E\n # no\n E\n",
	"a.html":     "<!-- no -->\n<!-- yes indeed -->\n<p title=\"<!-- no no -->\">http://no</p>\n<script>'<!-- no no -->' // yes\n</script><style>/* yes */</style>",
	"Dockerfile": "# syntax=no\n# yes\nRUN echo '#no'\n",
	"a.md":       "<!-- no no -->\n# no\n",
	"a.json":     "// no\n{}",
}

func TestProse(t *testing.T) {
	for name, src := range samples {
		var want []int
		for i, line := range strings.Split(src, "\n") {
			for range strings.Count(line, "yes") {
				want = append(want, i+1)
			}
		}
		for _, saved := range []string{src, "\ufeff" + strings.ReplaceAll(src, "\n", "\r\n")} {
			var got []int
			lines := prose(name, saved)
			for _, line := range lines {
				if got = append(got, line.Number); !strings.HasPrefix(line.Text, "yes") {
					t.Errorf("%s: took %q for prose", name, line.Text)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s: got %v, want lines %v", name, lines, want)
			}
		}
	}
}

func TestLexerAgreesWithGoScanner(t *testing.T) {
	files, _ := filepath.Glob("*.go")
	is.New(t).True(len(files) > 10)
	for _, name := range files {
		src, err := os.ReadFile(name)
		is.New(t).NoErr(err)
		var s scanner.Scanner
		var got, want []int
		file := token.NewFileSet().AddFile(name, -1, len(src))
		s.Init(file, src, nil, scanner.ScanComments)
		for pos, tok, _ := s.Scan(); tok != token.EOF; pos, tok, _ = s.Scan() {
			if tok == token.COMMENT {
				want = append(want, file.Offset(pos))
			}
		}
		for _, c := range grammarOf(name).comments(string(src)) {
			got = append(got, c.start)
		}
		is.New(t).Equal(got, want)
	}
}

// checkProse reads src as every language.
func checkProse(t *testing.T, src string) {
	for name := range samples {
		last := 1
		for _, line := range prose(name, src) {
			if line.Number < last || line.Number > 1+strings.Count(src, "\n") {
				t.Fatalf("%s: line %d is out of place in %q", name, line.Number, src)
			}
			last = line.Number
		}
	}
}

// A file in the middle of being edited can be cut anywhere.
func TestLexerTakesFragments(t *testing.T) {
	random, names := rand.New(rand.NewPCG(3, 4)), slices.Sorted(maps.Keys(samples))
	for range 1000 {
		var src strings.Builder
		for range 1 + random.IntN(4) {
			sample := samples[names[random.IntN(len(names))]]
			start := random.IntN(len(sample))
			src.WriteString(sample[start:min(len(sample), start+random.IntN(40))])
		}
		checkProse(t, src.String())
	}
}

func FuzzLexer(f *testing.F) {
	for _, src := range samples {
		f.Add(src)
	}
	f.Fuzz(checkProse)
}
