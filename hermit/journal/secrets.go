package journal

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	redacted = "[redacted]"
	// minSecret keeps values such as "true" from being taken out of every text.
	minSecret = 8

	maxResult      = 4 << 10  // of a tool's result
	maxInputString = 64 << 10 // of each string in a tool's input
)

// Hide keeps values out of all later entries. Those under eight bytes are ignored.
// Bot tokens, web keys, and the secrets in a session's Spec are hidden without it.
func (j *Journal) Hide(values ...string) { j.secrets.add(values) }

// hideOurs hides the root's bot tokens, whatever their shape, and this process's keys.
func (j *Journal) hideOurs() {
	dir := filepath.Dir(j.Root.TokenPath(""))
	files, _ := os.ReadDir(dir) // there may be none
	for _, f := range files {
		token, _ := j.Root.Token(f.Name())
		_, key, _ := strings.Cut(token, ":")
		j.Hide(token, key)
	}
	j.Hide(secretsOf(os.Environ(), nil)...)
}

// secrets finds known values in one pass over a text, however many there are.
type secrets struct {
	ours sync.Once

	mu sync.RWMutex
	// byStart has the values by their first minSecret bytes, and pairs has a bit
	// for their first two, which spares nearly every look-up.
	byStart map[string][]string
	pairs   *[1 << 10]uint64
}

func pairBit(s string) (word int, bit uint64) {
	n := int(s[0])<<8 | int(s[1])
	return n >> 6, 1 << (n & 63)
}

func (s *secrets) add(values []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		// A tool shows it as it is, or as a settings file quotes it.
		quoted := quote(value)
		for _, form := range []string{value, string(quoted[1 : len(quoted)-1])} {
			if len(form) < minSecret || slices.Contains(s.byStart[form[:minSecret]], form) {
				continue
			}
			if s.byStart == nil {
				s.byStart = map[string][]string{}
				s.pairs = new([1 << 10]uint64)
			}
			s.byStart[form[:minSecret]] = append(s.byStart[form[:minSecret]], form)
			word, bit := pairBit(form)
			s.pairs[word] |= bit
		}
	}
}

// redact replaces each run of secrets in text.
func (s *secrets) redact(text string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var out strings.Builder
	done := 0 // text up to here is in out
	for i := 0; i+minSecret <= len(text); i++ {
		end := i + s.lengthAt(text, i)
		if end == i || end <= done {
			continue
		}
		if i >= done {
			out.WriteString(text[done:i])
			out.WriteString(redacted)
		}
		done = end
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

// lengthAt returns the length of the longest secret that starts at text[i], or 0.
func (s *secrets) lengthAt(text string, i int) (n int) {
	rest := text[i:]
	switch c := rest[0]; {
	case c == 'h':
		n = webKeyLength(rest)
	case isDigit(c) && (i == 0 || !isDigit(text[i-1])):
		n = botTokenLength(rest)
	}
	if word, bit := pairBit(rest); s.pairs != nil && s.pairs[word]&bit != 0 {
		for _, value := range s.byStart[rest[:minSecret]] {
			if strings.HasPrefix(rest, value) {
				n = max(n, len(value))
			}
		}
	}
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func span(text string, in func(byte) bool) (n int) {
	for n < len(text) && in(text[n]) {
		n++
	}
	return n
}

// webKeyLength matches "hk_" and 26 characters of base32, as the page and the
// server of Go tools make them.
func webKeyLength(text string) int {
	const prefix, length = "hk_", 29
	if len(text) < length || !strings.HasPrefix(text, prefix) {
		return 0
	}
	if len(prefix)+span(text[len(prefix):length], func(c byte) bool { return isLetter(c) || '2' <= c && c <= '7' }) < length {
		return 0
	}
	return length
}

// botTokenLength matches a bot's number, a colon and its key of about 35 characters.
// A number before a longer hash, or before a UUID, is left alone.
func botTokenLength(text string) int {
	number := span(text, isDigit)
	if number < 5 || !strings.HasPrefix(text[number:], ":") {
		return 0
	}
	key := text[number+1:]
	key = key[:span(key, func(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c == '-' })]
	if len(key) < 30 || strings.Trim(key, "0123456789abcdef-") == "" {
		return 0
	}
	return number + 1 + len(key)
}

// secretsOf lists what a session is given in confidence: the variables, arguments
// and headers that are named like secrets, and the credentials in URLs.
func secretsOf(env []string, servers []hermit.MCPServer) (found []string) {
	consider := func(name, value string) {
		if namesSecret(name) && !isPath(value) {
			found = append(found, value)
			if _, credential, ok := strings.Cut(value, " "); ok { // as after "Bearer"
				found = append(found, credential)
			}
		}
		found = append(found, secretsInURL(value)...)
	}
	expand := func(value string) string {
		return os.Expand(value, func(name string) string {
			name, fallback, _ := strings.Cut(name, ":-")
			for _, value := range []string{hermit.Getenv(env, name), os.Getenv(name)} {
				if value != "" {
					return value
				}
			}
			return fallback
		})
	}
	both := func(name, value string) {
		if strings.Contains(value, "${") {
			value = expand(value)
		}
		consider(name, value)
	}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		consider(name, value)
	}
	for _, server := range servers {
		both("", server.URL)
		for name, value := range server.Env {
			both(name, value)
		}
		for name, value := range server.Headers {
			both(name, value)
		}
		flag := ""
		for _, arg := range server.Command {
			if name, value, ok := strings.Cut(arg, "="); ok && !strings.Contains(name, "://") {
				both(name, value)
			} else if !strings.HasPrefix(arg, "-") {
				both(flag, arg)
			}
			flag = ""
			if strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
				flag = arg
			}
		}
	}
	return found
}

func namesSecret(name string) bool {
	name = strings.ToLower(name)
	last := name[strings.LastIndexAny(name, "_-")+1:]
	return internal.ContainsAny(name, "token", "secret", "passw", "credential", "authorization", "cookie") ||
		strings.HasSuffix(last, "key") || slices.Contains([]string{"auth", "pat", "pass"}, last)
}

func isPath(value string) bool {
	if !strings.HasPrefix(value, "/") {
		return false
	}
	_, err := os.Stat(value)
	return err == nil
}

func secretsInURL(value string) (found []string) {
	if !strings.Contains(value, "://") {
		return nil
	}
	u, err := url.Parse(value)
	if err != nil {
		return nil
	}
	if password, ok := u.User.Password(); ok {
		found = append(found, password, u.User.String())
	} else if u.User != nil {
		found = append(found, u.User.Username())
	}
	for name, values := range u.Query() {
		if namesSecret(name) {
			found = append(found, values...)
		}
	}
	return found
}

// clean returns e as it may be stored. Clipping comes last, or half a secret could stay.
func (j *Journal) clean(e Entry) Entry {
	j.secrets.ours.Do(j.hideOurs)
	redact := j.secrets.redact
	e.Preface = redact(e.Preface)
	e.Text = redact(e.Text)
	e.Error = redact(e.Error)
	e.Input = mapStrings(e.Input, func(s string) string {
		s, _ = clip(redact(s), maxInputString)
		return s
	})
	e.Buttons = slices.Clone(e.Buttons)
	for i := range e.Buttons {
		e.Buttons[i].Label = redact(e.Buttons[i].Label)
	}
	if e.Kind == ToolResult {
		var clipped int
		e.Text, clipped = clip(e.Text, maxResult)
		e.Clipped += clipped
	}
	return e
}

// clip keeps the start and the end of a long text, since a command's verdict comes last.
func clip(text string, limit int) (kept string, left int) {
	if len(text) <= limit {
		return text, 0
	}
	head, tail := limit/2, len(text)-limit/2
	for n := 1; n < utf8.UTFMax && !utf8.RuneStart(text[head]); n++ {
		head--
	}
	for n := 1; n < utf8.UTFMax && !utf8.RuneStart(text[tail]); n++ {
		tail++
	}
	return text[:head] + "\n[…]\n" + text[tail:], tail - head
}

// mapStrings changes each string in a JSON text. What is no JSON becomes a string.
func mapStrings(data json.RawMessage, change func(string) string) json.RawMessage {
	if len(data) == 0 {
		return nil
	}
	if !json.Valid(data) {
		return quote(change(string(data)))
	}
	out := make([]byte, 0, len(data))
	for {
		start := bytes.IndexByte(data, '"')
		if start < 0 {
			return append(out, data...)
		}
		end := start + 1
		for ; data[end] != '"'; end++ {
			if data[end] == '\\' {
				end++
			}
		}
		var s string
		_ = json.Unmarshal(data[start:end+1], &s) // the whole was valid
		out = append(append(out, data[:start]...), quote(change(s))...)
		data = data[end+1:]
	}
}

func quote(s string) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string cannot fail
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
