package acp_test

import (
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/acp"
	"github.com/hermitkit/hermitkit/hermit/acptest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestGeminiKeepsTheContract(t *testing.T) {
	hermittest.TestHost(t, func(t *testing.T) hermit.Host {
		h := acp.Gemini()
		_, _, h.Env = acptest.Gemini(t)
		return h
	})
}

func TestOpencodeKeepsTheContract(t *testing.T) {
	hermittest.TestHost(t, func(t *testing.T) hermit.Host {
		h := acp.Opencode()
		_, _, h.Env = acptest.Opencode(t)
		h.Env = append(h.Env, "OPENCODE_DISABLE_AUTOCOMPACT=1") // or a full context is no failure
		return h
	})
}

func TestAnyAgentKeepsTheContract(t *testing.T) {
	hermittest.TestHost(t, func(t *testing.T) hermit.Host {
		h, _ := standIn(t)
		return h
	})
}
