package cluster

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// SetCredentials stores what the root's fleet shows the server: "USER:PASSWORD", a
// token, an NKey seed, or the content of a .creds file. An empty text removes them.
// A running fleet uses them when it next connects.
func SetCredentials(root hermit.Root, text string) error {
	text = tidy(text)
	if text == "" {
		return internal.IgnoreMissing(os.Remove(root.ClusterCredentialsPath()))
	}
	if _, err := parseCredentials(text); err != nil {
		return err
	}
	return hermit.WriteFile(root.ClusterCredentialsPath(), []byte(text+"\n"))
}

func tidy(text string) string { return strings.TrimSpace(string(internal.WithoutBOM([]byte(text)))) }

// readCredentials returns nil if there are none.
func readCredentials(root hermit.Root) (nats.Option, error) {
	data, err := os.ReadFile(root.ClusterCredentialsPath())
	text := tidy(string(data))
	if text == "" {
		return nil, internal.IgnoreMissing(err)
	}
	option, err := parseCredentials(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", root.ClusterCredentialsPath(), err)
	}
	return option, nil
}

// secretsOf returns the secret words of a root's credentials, to be kept out of records.
func secretsOf(root hermit.Root) (secrets []string) {
	data, _ := os.ReadFile(root.ClusterCredentialsPath()) // dial reports the error
	text := tidy(string(data))
	if !strings.Contains(text, "\n") {
		_, password, _ := strings.Cut(text, ":")
		return []string{text, password}
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); !strings.ContainsAny(line, " *") {
			secrets = append(secrets, line) // the JWT and the seed, and not the prose around them
		}
	}
	return secrets
}

// parseCredentials never repeats any of text in an error.
func parseCredentials(text string) (nats.Option, error) {
	if strings.Contains(text, "BEGIN NATS USER JWT") {
		if _, err := nkeys.ParseDecoratedUserNKey([]byte(text)); err != nil {
			return nil, errors.New("this .creds file has no user's seed: give the whole file")
		}
		return nats.UserCredentialBytes([]byte(text)), nil
	}
	if strings.ContainsAny(text, "\r\n\x00") {
		return nil, errors.New("credentials are one line (USER:PASSWORD, a token or an NKey seed), or a whole .creds file")
	}
	if key, err := nkeys.FromSeed([]byte(text)); err == nil {
		public, err := key.PublicKey()
		return nats.Nkey(public, key.Sign), err
	}
	user, password, found := strings.Cut(text, ":")
	if !found {
		return nats.Token(text), nil
	}
	if user == "" || password == "" {
		return nil, errors.New("USER:PASSWORD needs both a user and a password")
	}
	return nats.UserInfo(user, password), nil
}
