package acptest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// geminiAPI is Google's API, as Gemini CLI uses it.
type geminiAPI struct{}

type geminiContent struct {
	Role  string
	Parts []struct {
		Text             string
		InlineData       struct{ MimeType string }
		FunctionResponse *struct {
			Response struct{ Output, Error string }
		}
	}
}

func (geminiAPI) key(r *http.Request) string { return r.Header.Get("X-Goog-Api-Key") }

func (geminiAPI) parse(r *http.Request, body []byte) (Request, error) {
	var sent struct {
		SystemInstruction geminiContent
		Contents          []geminiContent
		Tools             []struct{ FunctionDeclarations []struct{ Name string } }
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return Request{}, err
	}
	model, method, _ := strings.Cut(r.PathValue("call"), ":")
	req := Request{Model: model, Body: string(body), aside: method != "streamGenerateContent"}
	for _, part := range sent.SystemInstruction.Parts {
		req.System += part.Text
	}
	for _, group := range sent.Tools {
		for _, tool := range group.FunctionDeclarations {
			req.Tools = append(req.Tools, tool.Name)
		}
	}
	for _, content := range sent.Contents {
		if content.Role == "user" {
			content.addTo(&req)
		}
	}
	return req, nil
}

func (c geminiContent) addTo(req *Request) {
	var texts []string
	for _, part := range c.Parts {
		switch {
		case part.FunctionResponse != nil:
			result := part.FunctionResponse.Response
			req.ToolResults = append(req.ToolResults, result.Output+result.Error)
		case strings.HasPrefix(part.InlineData.MimeType, "image/"):
			req.Images++
		default:
			texts = append(texts, part.Text)
		}
	}
	req.addUser(texts)
}

func (geminiAPI) fail(w http.ResponseWriter, status int, text string) {
	details := "[]"
	switch status {
	case http.StatusRequestEntityTooLarge:
		status = http.StatusBadRequest
		text = "The input token count exceeds the maximum number of tokens allowed (1048576). " + text
	case http.StatusTooManyRequests:
		details = `[{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel"}]},` +
			`{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"3600s"}]`
	}
	names := map[int]string{
		http.StatusBadRequest:         "INVALID_ARGUMENT",
		http.StatusUnauthorized:       "UNAUTHENTICATED",
		http.StatusForbidden:          "PERMISSION_DENIED",
		http.StatusNotFound:           "NOT_FOUND",
		http.StatusTooManyRequests:    "RESOURCE_EXHAUSTED",
		http.StatusServiceUnavailable: "UNAVAILABLE",
	}
	writeJSON(w, status, `{"error":{"code":%d,"message":%s,"status":%q,"details":%s}}`, status, quote(text), cmp.Or(names[status], "INTERNAL"), details)
}

// aside gives one answer that suits each of the CLI's own questions: which model
// to use, who speaks next, whether the model loops, and how many tokens there are.
func (geminiAPI) aside(out stream) {
	const verdict = `{"reasoning":"Plain.","model_choice":"pro","complexity_reasoning":"Plain.","complexity_score":90,` +
		`"next_speaker":"user","unproductive_state_analysis":"None.","unproductive_state_confidence":0}`
	writeJSON(out.w, http.StatusOK, `{"totalTokens":100,"candidates":[{"content":{"role":"model","parts":[{"text":%s}]},"finishReason":"STOP"}]}`, quote(verdict))
}

func (geminiAPI) text(out stream, piece string) {
	out.send(`{"candidates":[{"content":{"role":"model","parts":[{"text":%s}]}}]}`, quote(piece))
}

func (geminiAPI) finish(out stream, step hermittest.Step) {
	part, reason := `{"text":""}`, "STOP"
	if name, input := toolCall(step, "run_shell_command", "mcp_"); name != "" {
		part = fmt.Sprintf(`{"functionCall":{"name":%s,"args":%s},"thoughtSignature":"c2lnbmVk"}`, quote(name), input)
	}
	if step.Truncated {
		reason = "MAX_TOKENS"
	}
	u := step.Tokens()
	out.send(`{"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":%q}],"usageMetadata":`+
		`{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d}}`,
		part, reason, u.Input, u.Cached, u.Output, u.Input+u.Output)
}
