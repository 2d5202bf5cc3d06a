package search

import (
	"math"
	"slices"
	"strings"
	"sync"
)

// The fields of a document.
const (
	nameField = iota
	descriptionField
	examplesField
	detailsField
	fieldCount
)

// Lexical ranks by BM25F over stems and word fragments. It needs no set-up.
type Lexical struct {
	mu       sync.RWMutex
	postings map[string][]posting
	// documents keeps a slot without a key for each removed document, so that the postings stay valid. The slots are
	// compacted once half of them are empty.
	documents []document
	slots     map[Key]int32
	lengths   [fieldCount]int
}

// posting says how often a term occurs in each field of one document.
type posting struct {
	slot   int32
	counts [fieldCount]uint8
}

type document struct {
	key     *Key
	lengths [fieldCount]int32
}

// NewLexical makes an empty index.
func NewLexical() *Lexical {
	return &Lexical{postings: map[string][]posting{}, slots: map[Key]int32{}}
}

// Close does nothing.
func (*Lexical) Close() {}

// Update touches only the documents given.
func (x *Lexical) Update(put []Document, remove []Key) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, key := range remove {
		x.remove(key)
	}
	// Stemming is most of the work, and a catalog repeats its words.
	termsOf := map[string][]string{}
	for _, doc := range put {
		x.remove(doc.Key)
		x.add(doc, termsOf)
	}
	if len(x.documents) > 2*len(x.slots) {
		x.compact()
	}
}

func (x *Lexical) add(doc Document, termsOf map[string][]string) {
	slot, key := int32(len(x.documents)), doc.Key
	added := document{key: &key}
	for field, text := range [fieldCount]string{doc.Name + " " + doc.Title, doc.Description, strings.Join(doc.Examples, " "), doc.Details} {
		for _, word := range words(text) {
			terms, known := termsOf[word]
			if !known {
				terms = append([]string{stem(word)}, grams(word)...)
				termsOf[word] = terms
			}
			if field == detailsField {
				terms = terms[:1]
			}
			for _, term := range terms {
				x.count(term, slot, field)
			}
			added.lengths[field]++
			x.lengths[field]++
		}
	}
	x.documents, x.slots[key] = append(x.documents, added), slot
}

func (x *Lexical) count(term string, slot int32, field int) {
	list := x.postings[term]
	if len(list) == 0 || list[len(list)-1].slot != slot {
		list = append(list, posting{slot: slot})
		x.postings[term] = list
	}
	if count := &list[len(list)-1].counts[field]; *count < math.MaxUint8 {
		*count++
	}
}

func (x *Lexical) remove(key Key) {
	slot, ok := x.slots[key]
	if !ok {
		return
	}
	for field, length := range x.documents[slot].lengths {
		x.lengths[field] -= int(length)
	}
	x.documents[slot] = document{}
	delete(x.slots, key)
}

func (x *Lexical) compact() {
	kept := make([]document, 0, len(x.slots))
	moved := make([]int32, len(x.documents))
	for slot, doc := range x.documents {
		if doc.key != nil {
			moved[slot], x.slots[*doc.key] = int32(len(kept)), int32(len(kept))
			kept = append(kept, doc)
		}
	}
	for term, list := range x.postings {
		list = slices.DeleteFunc(list, x.removed)
		for i := range list {
			list[i].slot = moved[list[i].slot]
		}
		if x.postings[term] = list; len(list) == 0 {
			delete(x.postings, term)
		}
	}
	x.documents = kept
}

func (x *Lexical) removed(p posting) bool { return x.documents[p.slot].key == nil }
