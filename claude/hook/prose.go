package hook

import (
	"slices"
	"strings"
	"unicode"
)

// maxSource is the size above which a file is taken for generated, and not read.
const maxSource = 2 << 20

// A proseLine is one line of a comment that counts.
type proseLine struct {
	Number int
	// Text has no delimiters and single spaces, so that moving it changes nothing.
	Text string
}

// prose returns the comment lines of src that are for people to write.
func prose(file, src string) []proseLine {
	g := grammarOf(file)
	if g == nil || len(src) > maxSource {
		return nil
	}
	src = strings.TrimPrefix(unixLines(src), "\ufeff")
	var lines []proseLine
	number, counted := 1, 0
	header := true // only comments have come so far
	previous := 0
	for _, group := range paragraphs(src, g.comments(src)) {
		first, last := group[0], group[len(group)-1]
		header = header && isPreamble(src[previous:first.start])
		previous = last.end
		if header && isLicence(src[first.start:last.end]) || documents(g, src, first, last) {
			continue
		}
		for _, c := range group {
			number, counted = number+strings.Count(src[counted:c.start], "\n"), c.start
			if whole := src[c.start:c.end]; hasAnyPrefix(whole, g.docs...) || c.start == 0 && strings.HasPrefix(whole, "#!") {
				continue
			}
			body := strings.TrimSuffix(src[c.start+len(c.open):c.end], c.close)
			if strings.Contains(body, "HUMAN-APPROVED") || isDirective(body) || c.open == "<!--" && len(strings.Fields(body)) < 2 {
				continue
			}
			for i, line := range strings.Split(body, "\n") {
				text := strings.Join(strings.Fields(strings.TrimLeft(line, " \t*#/")), " ")
				if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
					lines = append(lines, proseLine{number + i, text})
				}
			}
		}
	}
	return lines
}

func unixLines(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

// paragraphs groups the comments that stand alone on consecutive lines.
func paragraphs(src string, comments []comment) [][]comment {
	var groups [][]comment
	for i, c := range comments {
		if i > 0 && alone(src, comments[i-1]) && strings.Trim(src[comments[i-1].end:c.start], " \t") == "\n" {
			groups[len(groups)-1] = append(groups[len(groups)-1], c)
		} else {
			groups = append(groups, []comment{c})
		}
	}
	return groups
}

func alone(src string, c comment) bool {
	before := strings.TrimRight(src[:c.start], " \t")
	return before == "" || strings.HasSuffix(before, "\n")
}

func documents(g *grammar, src string, first, last comment) bool {
	return g.documents != nil && alone(src, first) && strings.HasPrefix(src[last.end:], "\n") && g.documents(src, last.end+1)
}

// isPreamble reports whether code is no more than may stand above a licence header.
func isPreamble(code string) bool {
	code = strings.TrimSpace(code)
	return code == "" || !strings.Contains(code, "\n") && hasAnyPrefix(code, "#!", "<?", "<!", "package ", `"use `, "'use ")
}

func isLicence(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc([]string{
		"copyright", "©", "spdx-", "licensed ", "license:", "licence:", " license.", " licence.", "mit license", "public license", "license file",
		"@license", "all rights reserved", "permission is hereby granted", `provided "as is"`, "free software", "redistribution and use",
	}, func(mark string) bool { return strings.Contains(text, mark) })
}

// isDirective reports whether a comment's body speaks to a tool.
func isDirective(body string) bool {
	const (
		// Any text may follow one of these.
		prefixes = `go: +build +kubebuilder: nolint lint: revive: gosec #nosec nosec nosemgrep NOLINT NOSONAR CHECKSTYLE: @formatter: spotless:
			eslint- @ts- tslint: prettier-ignore biome-ignore oxlint- deno-lint- deno-fmt- stylelint- svelte-ignore @vite-ignore @flow @jsx
			@jest-environment @vitest-environment @__PURE__ #__PURE__ webpackChunkName: webpackIgnore: sourceMappingURL= #region #endregion
			noqa type: pylint: pyright: mypy: ruff: flake8: isort: fmt: yapf: pragma: coding: coding= encoding: -*- %% vim: vi:
			rubocop: frozen_string_literal: typed: :nodoc: :nocov: swiftlint: swift-tools-version: MARK: ktlint- ignore: ignore_for_file:
			clang-format IWYU LCOV_EXCL_ phpcs: @phpstan- @psalm- luacheck: stylua: tflint-ignore: tfsec: checkov: noinspection
			yaml-language-server: renovate: syntax= escape= cspell: codespell: SPDX- [if <![endif] Output:`
		// These count only as two words: alone, the first is English or a tool's name in a sentence.
		pairs = `istanbul ignore,c8 ignore,v8 ignore,shellcheck disable,shellcheck source,shellcheck shell,shellcheck enable,` +
			`yamllint disable,yamllint enable,hadolint ignore,ReSharper disable,ReSharper restore,Code generated,Unordered output:`
	)
	if hasAnyPrefix(body, "export ", "line ", "extern ") { // Go's, with no space before
		return true
	}
	body = strings.TrimLeft(body, " \t\n")
	if rest, ok := strings.CutPrefix(body, "# "); ok && strings.HasPrefix(rest, "source") { // //# sourceURL=
		return true
	}
	return hasAnyPrefix(body, strings.Fields(prefixes)...) || hasAnyPrefix(body, strings.Split(pairs, ",")...)
}

// newLines returns the lines of after that before does not account for.
func newLines(before, after []proseLine) []proseLine {
	had := map[string]int{}
	for _, line := range before {
		had[line.Text]++
	}
	return slices.DeleteFunc(slices.Clone(after), func(line proseLine) bool {
		had[line.Text]--
		return had[line.Text] >= 0
	})
}
