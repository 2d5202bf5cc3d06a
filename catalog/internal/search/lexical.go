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
	// documents keeps the places of removed ones, which have no key, until they are half of all.
	documents []document
	places    map[Key]int32
	lengths   [fieldCount]int
}

type posting struct {
	place  int32
	counts [fieldCount]uint8
}

type document struct {
	key     *Key
	lengths [fieldCount]int32
}

// NewLexical makes an empty index.
func NewLexical() *Lexical {
	return &Lexical{postings: map[string][]posting{}, places: map[Key]int32{}}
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
	if len(x.documents) > 2*len(x.places) {
		x.compact()
	}
}

func (x *Lexical) add(doc Document, termsOf map[string][]string) {
	place, key := int32(len(x.documents)), doc.Key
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
				x.count(term, place, field)
			}
			added.lengths[field]++
			x.lengths[field]++
		}
	}
	x.documents, x.places[key] = append(x.documents, added), place
}

func (x *Lexical) count(term string, place int32, field int) {
	list := x.postings[term]
	if len(list) == 0 || list[len(list)-1].place != place {
		list = append(list, posting{place: place})
		x.postings[term] = list
	}
	if count := &list[len(list)-1].counts[field]; *count < math.MaxUint8 {
		*count++
	}
}

func (x *Lexical) remove(key Key) {
	place, ok := x.places[key]
	if !ok {
		return
	}
	for field, length := range x.documents[place].lengths {
		x.lengths[field] -= int(length)
	}
	x.documents[place] = document{}
	delete(x.places, key)
}

func (x *Lexical) compact() {
	kept := make([]document, 0, len(x.places))
	moved := make([]int32, len(x.documents))
	for place, doc := range x.documents {
		if doc.key != nil {
			moved[place], x.places[*doc.key] = int32(len(kept)), int32(len(kept))
			kept = append(kept, doc)
		}
	}
	for term, list := range x.postings {
		list = slices.DeleteFunc(list, x.removed)
		for i := range list {
			list[i].place = moved[list[i].place]
		}
		if x.postings[term] = list; len(list) == 0 {
			delete(x.postings, term)
		}
	}
	x.documents = kept
}

func (x *Lexical) removed(p posting) bool { return x.documents[p.place].key == nil }
