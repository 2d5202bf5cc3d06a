package workspace

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/toolbus/toolbus/internal/tools/workspace/text"
	"github.com/toolbus/toolbus/internal/tools/workspace/tree"
)

// version is a file as it is, or as it will be once some changes are made.
type version struct {
	exists bool
	data   []byte
	// stamp stands in for the data of a file too large to hold.
	stamp string
}

func load(path tree.Path) (version, error) {
	file, info, err := path.Open()
	if errors.Is(err, fs.ErrNotExist) {
		return version{}, nil
	}
	if err != nil {
		return version{}, err
	}
	defer file.Close()
	if info.Size() <= text.MaxDocument {
		data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
		if size, err := data.ReadFrom(io.LimitReader(file, text.MaxDocument+1)); size <= text.MaxDocument { // it may have grown
			return version{exists: true, data: data.Bytes()}, err
		}
	}
	return version{exists: true, stamp: fmt.Sprintf("%d bytes at %d", info.Size(), info.ModTime().UnixNano())}, nil
}

func (v version) document(encoding text.Encoding) (text.Document, error) {
	switch {
	case !v.exists:
		return text.Document{}, fs.ErrNotExist
	case v.stamp != "":
		return text.Document{}, text.ErrTooLarge
	}
	return text.Decode(v.data, encoding)
}

func (v version) equal(other version) bool {
	return v.exists == other.exists && v.stamp == other.stamp && bytes.Equal(v.data, other.data)
}

func (v version) fingerprint() string {
	switch {
	case !v.exists:
		return "absent"
	case v.stamp != "":
		return v.stamp
	}
	return digest(v.data)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
