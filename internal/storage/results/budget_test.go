package results_test

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/toolbus/toolbus/internal/provider"
	"github.com/toolbus/toolbus/internal/storage/results"
	"github.com/toolbus/toolbus/internal/test/harness/natstest"
	"github.com/toolbus/toolbus/schemas"
)

func picture(size int) schemas.Content {
	data := make([]byte, size)
	copy(data, "\x89PNG\r\n\x1a\n")
	return schemas.Content{Type: "image", MIMEType: "image/png", Data: data}
}

func TestTextIsLimitedByItsOwnLength(t *testing.T) {
	for size, fits := range map[int]bool{results.MaxText: true, results.MaxText + 1: false} {
		if result := success(strings.Repeat("\n", size)); alone.Fits(&result) != fits {
			t.Errorf("for %d bytes, want Fits to be %v", size, fits)
		}
	}
}

func TestAnImageStaysInlineIfThereIsRoomAndCanBeFetchedIfNot(t *testing.T) {
	t.Parallel()
	s := open(t, natstest.Server(t), 0)
	whole := success(numbered(200 << 10))
	whole.Content = []schemas.Content{{Type: "text", Text: "a chart"}, picture(800 << 10)}
	if roomy := shrunk(t, s, whole, results.NewBudget(maxPayload, 1, true)); !bytes.Equal(encode(roomy.Content), encode(whole.Content)) {
		t.Error("the image was dropped though there was room")
	}
	crowded := shrunk(t, s, whole, results.NewBudget(maxPayload, 50, true))
	if text := crowded.Content[1].Text; !strings.Contains(text, "image/png, 819200 bytes") || !strings.Contains(text, `"block": 1`) {
		t.Errorf("the image became %q", text)
	}
	if block, err := s.ReadBlock(t.Context(), crowded.Ref, 1, anyone); err != nil || !bytes.Equal(block.Data, whole.Content[1].Data) {
		t.Errorf("read %d bytes: %v", len(block.Data), err)
	}
	whole.Content[1] = picture(2 << 20)
	if text := shrunk(t, s, whole, results.NewBudget(maxPayload, 1, true)).Content[1].Text; !strings.HasSuffix(text, "2097152 bytes, not shown]") {
		t.Errorf("an image that fits in no batch became %q", text)
	}
	_, err := s.ReadBlock(t.Context(), crowded.Ref, 2, anyone)
	wantCode(t, err, schemas.CodeInvalidRequest)
}

func TestASmallBatchLendsItsSpareRoomButNeverOverflows(t *testing.T) {
	t.Parallel()
	s := open(t, natstest.Server(t), 0)
	for _, calls := range []int{2, 8} {
		var batch []*schemas.Result
		var flat []schemas.Result
		for range calls {
			whole := success("a screenshot")
			whole.Content = []schemas.Content{picture(800 << 10)}
			short := shrunk(t, s, whole, results.NewBudget(maxPayload, calls, true).Beside(batch))
			batch, flat = append(batch, &short), append(flat, short)
		}
		size := len(encode(batch)) + len(encode(provider.Messages(schemas.FormatGemini, flat)))
		if batch[0].Truncated || size > maxPayload/2 {
			t.Errorf("of %d calls the first has truncated %v, and all take %d bytes", calls, batch[0].Truncated, size)
		}
	}
}

func anyResult(t *rapid.T) schemas.Result {
	text := func(label string) string {
		unit := rapid.SampledFrom([]string{"x", "\x00", `"`, "🙂", "\u2028"}).Draw(t, label)
		return strings.Repeat(unit, rapid.SampledFrom([]int{0, 0, 1, 30, 300, 3000, 30_000}).Draw(t, label+" length"))
	}
	result := success(map[string]string{"text": text("output")})
	result.DisplayName, result.Summary, result.Metadata = text("display name"), text("summary"), encode(text("metadata"))
	if rapid.Bool().Draw(t, "failed") {
		result.Status, result.EditedArguments = schemas.StatusUnknown, encode([]string{text("edit")})
		result.Error = &schemas.Error{Code: schemas.Code(text("code")), Message: text("message"), Details: encode([]string{text("details")})}
	}
	block := rapid.SampledFrom([]schemas.Content{
		{Type: "text", Text: "a line"}, {Type: "resource_link", URI: "file:///a"}, picture(100), picture(4000),
		{Type: "resource", Resource: &schemas.Resource{Blob: []byte{0xff, 0xfe, 0}}},
	}).Draw(t, "block")
	for range rapid.SampledFrom([]int{0, 1, 3, 120}).Draw(t, "blocks") {
		result.Content = append(result.Content, block)
	}
	result.Content = append(result.Content, schemas.Content{Type: "text", Text: text("last block")})
	return result
}

func TestACompletedBatchAlwaysFits(t *testing.T) {
	t.Parallel()
	s := open(t, natstest.Server(t), 0)
	rapid.Check(t, func(rt *rapid.T) {
		payload := rapid.SampledFrom([]int{1 << 20, maxPayload}).Draw(rt, "max_payload")
		calls := rapid.SampledFrom([]int{1, 50, 256}).Draw(rt, "calls")
		f := rapid.SampledFrom([]schemas.Format{"", "openai", "openai-responses", "anthropic", "gemini"}).Draw(rt, "format")
		whole := anyResult(rt)
		before := encode(whole)
		short := shrunk(t, s, whole, results.NewBudget(int64(payload), calls, f != ""))

		after := encode(short)
		if size := calls * (len(after) + len(encode(provider.Messages(f, []schemas.Result{short})))); size > payload/2 {
			rt.Errorf("the batch has %d bytes", size)
		}
		if !utf8.Valid(after) || bytes.Contains(after, []byte(`\ufffd`)) {
			rt.Error("a character was cut")
		}
		if !bytes.Equal(encode(whole), before) {
			rt.Error("the caller's result was changed")
		}
		if changed := !bytes.Equal(after, before); changed != short.Truncated || changed != (short.Ref != "") ||
			short.Status != whole.Status || short.ID != whole.ID || (short.Error == nil) != (whole.Error == nil) {
			rt.Errorf("got %.500s", after)
		}
	})
}

func BenchmarkFits(b *testing.B) {
	budget, result := results.NewBudget(maxPayload, 8, true), success(strings.Repeat("x", 256))
	for b.Loop() {
		budget.Fits(&result)
	}
}

func BenchmarkPagingThrough60MiB(b *testing.B) {
	s := open(b, natstest.Server(b), 0)
	ref := shrunk(b, s, success(strings.Repeat("x", 60<<20)), alone).Ref
	b.SetBytes(60 << 20)
	for b.Loop() {
		readAll(b, s.Read, ref, 0)
	}
}
