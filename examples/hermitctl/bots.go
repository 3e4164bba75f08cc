package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/hermitkit/hermitkit/telegram"
)

// bot returns the channel of a token, on the server that the environment names.
func (a *app) bot(token string) *telegram.Bot {
	return &telegram.Bot{Token: token, APIURL: os.Getenv("TELEGRAM_API_URL")}
}

func checkTelegramURL() error {
	api := os.Getenv("TELEGRAM_API_URL")
	if api == "" {
		return nil
	}
	if u, err := url.Parse(api); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("TELEGRAM_API_URL is not an address like http://127.0.0.1:8081")
	}
	return nil
}

func printPairing(code, link string) { fmt.Print(pairingText(code, link)) }

func pairingText(code, link string) string {
	text := fmt.Sprintf("The bot has no owner yet. Within 15 minutes, send it this pairing code in a private chat: %s\n", code)
	if link != "" {
		text += "Or open " + link + "\n"
	}
	return text
}
