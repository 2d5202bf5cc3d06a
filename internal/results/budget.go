package results

import (
	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/format"
	"github.com/toolbus/toolbus/schemas"
)

const (
	// MaxText is the most text that one result puts before a model.
	MaxText = 100 << 10
	// batchSlack is for what surrounds the results: the CloudEvent, the batch's ids and its turn.
	batchSlack = 8 << 10

	// worstGrowth bounds what a byte becomes: \u0000 in the result, and again, quoted once more, in a message.
	worstGrowth = 16
	// resultFrame and blockFrame bound the field names and the set phrases around a result and a block.
	resultFrame = 1536
	blockFrame  = 384
)

// Budget is the room that one result has in its batch's reply.
type Budget struct {
	bytes     int
	formatted bool
}

// NewBudget shares half a message equally among a batch's results, and their messages if it is formatted.
func NewBudget(maxPayload int64, calls int, formatted bool) Budget {
	return Budget{bytes: int(maxPayload/2-batchSlack) / max(calls, 1), formatted: formatted}
}

// Fits reports whether a result may stay as it is. It encodes only results that are near the limit.
func (b Budget) Fits(result *schemas.Result) bool {
	size := weigh(result)
	if size.text > MaxText && (size.text > 6*MaxText || textsOf(result).size() > MaxText) {
		return false
	}
	if size.text+size.other+size.media > b.bytes {
		return false
	}
	if worstGrowth*(size.text+size.other)+3*size.media+resultFrame+blockFrame*len(result.Content) <= b.bytes {
		return true
	}
	encoded, err := bus.Marshal(result)
	if err != nil {
		return false
	}
	room := b.bytes - len(encoded) - len(",")
	return room >= 0 && (!b.formatted || format.Size(result) <= room)
}

// weight is a result's bytes before encoding.
type weight struct{ text, media, other int }

func weigh(r *schemas.Result) weight {
	w := weight{
		text:  len(r.Output) + len(r.EditedArguments),
		other: len(r.ID) + len(r.Name) + len(r.DisplayName) + len(r.Summary) + len(r.Metadata) + len(r.Ref) + len(r.JobID),
	}
	if r.Error != nil {
		w.text += len(r.Error.Code) + len(r.Error.Message) + len(r.Error.Details)
	}
	for i := range r.Content {
		block := weighBlock(&r.Content[i])
		w.text, w.media, w.other = w.text+block.text, w.media+block.media, w.other+block.other
	}
	return w
}

func weighBlock(c *schemas.Content) weight {
	w := weight{
		text:  len(c.Type) + len(c.Text) + len(c.MIMEType) + len(c.URI) + len(c.Name) + len(c.Title) + len(c.Description),
		media: len(c.Data),
		other: len(c.Annotations) + len(c.Meta),
	}
	if c.Resource != nil {
		w.text += len(c.Resource.URI) + len(c.Resource.MIMEType) + len(c.Resource.Text)
		w.media += len(c.Resource.Blob)
	}
	return w
}
