package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolbus/toolbus/schemas"
)

// standing is what agents can tell of a source's record.
type standing struct {
	current string
	served  bool
}

func standingOf(record *sourceRecord) standing { return standing{record.Current, record.served()} }

// addNews notes in a record how it differs from before, and returns the messages. Since they are stored with the
// change itself, every daemon tells the same story.
func (c *Catalog) addNews(record *sourceRecord, before standing) []string {
	after := standingOf(record)
	if after == before || record.ID == builtinSource {
		return nil
	}
	c.mu.Lock()
	was, oldTools := c.storedDefinition(before.current)
	now, newTools := c.storedDefinition(after.current)
	c.mu.Unlock()
	var old schemas.Source
	if was != nil && before.served {
		old = was.Source
	}
	var messages []string
	switch {
	case record.Forgotten:
		messages = append(messages, "was removed")
	case !after.served || now == nil:
		messages = append(messages, "has no workers, so its tools cannot be called")
	case now.Source.Failure != "":
		if now.Source.Failure != old.Failure {
			messages = append(messages, failureNews(now.Source.Failure))
		}
	case now.Source.Pending:
	case !before.served || old.Pending || old.Failure != "":
		messages = append(messages, "is ready, with "+some(toolNames(newTools)))
	default:
		messages = append(messages, toolNews(oldTools, newTools)...)
	}
	for i := range messages {
		messages[i] = "Source " + record.ID + " " + messages[i]
	}
	if after.served && now != nil {
		for _, notice := range now.Source.Notices {
			if !slices.Contains(old.Notices, notice) && len(messages) < keptNews {
				messages = append(messages, clip(notice))
			}
		}
	}
	for _, message := range messages {
		record.News = append(record.News, news{Time: time.Now().UTC(), Message: message})
	}
	record.News = last(record.News, keptNews)
	return messages
}

func failureNews(failure string) string { return "is down: " + clip(failure) }

func toolNames(tools []*schemas.Tool) []string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return names
}

func toolNews(before, after []*schemas.Tool) []string {
	gone := make(map[string]*schemas.Tool, len(before))
	for _, tool := range before {
		gone[tool.Name] = tool
	}
	var added, changed, parts []string
	for _, tool := range after {
		if old := gone[tool.Name]; old == nil {
			added = append(added, tool.Name)
		} else if old != tool && !reflect.DeepEqual(old, tool) {
			changed = append(changed, tool.Name)
		}
		delete(gone, tool.Name)
	}
	for i, names := range [][]string{added, changed, slices.Sorted(maps.Keys(gone))} {
		if len(names) > 0 {
			parts = append(parts, []string{"added ", "changed ", "removed "}[i]+some(names))
		}
	}
	if parts == nil {
		return nil
	}
	return []string{strings.Join(parts, "; ")}
}

// maxNotices bounds a reply, give or take the notices of one change.
const maxNotices = 200

// Notices returns the news of the agent's sources since a cursor, the sources still pending, and the next cursor.
// With no cursor it returns what stands now: failures, and the sources' own notices.
func (c *Catalog) Notices(ctx context.Context, agent schemas.Identity, cursor string) (notices []schemas.Notice, pending []string, next string, err error) {
	from, err := strconv.ParseUint(cmp.Or(cursor, "0"), 10, 64)
	if err != nil {
		return nil, nil, "", invalid("cursor is not one that updates returned")
	}
	v := c.fresh(ctx)
	c.mu.Lock()
	upTo := max(from, c.position)
	c.mu.Unlock()
	if cursor == "" {
		v = c.view.Load()
		return append([]schemas.Notice{}, v.standingNotices(agent)...), v.pending(agent), strconv.FormatUint(upTo, 10), nil
	}
	notices = []schemas.Notice{}
	if upTo > from {
		// The mirror may have passed over a record that was being replaced, and whose news is in its successor.
		if err := c.mirror.Sync(ctx); err != nil {
			return nil, nil, "", err
		}
		found := c.newsBetween(agent, from, upTo)
		for i, item := range found {
			if i >= maxNotices && item.revision != found[i-1].revision {
				upTo = found[i-1].revision
				break
			}
			notices = append(notices, item.Notice)
		}
		v = c.view.Load()
	}
	return notices, v.pending(agent), strconv.FormatUint(upTo, 10), nil
}

type placedNotice struct {
	schemas.Notice
	revision uint64
}

func (c *Catalog) newsBetween(agent schemas.Identity, from, upTo uint64) (found []placedNotice) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, record := range c.records {
		for _, item := range record.News {
			if from < item.Revision && item.Revision <= upTo && mayUse(agent, record.ID) {
				found = append(found, placedNotice{schemas.Notice{Source: record.ID, Message: item.Message, Time: item.Time}, item.Revision})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b placedNotice) int { return cmp.Compare(a.revision, b.revision) })
	return found
}

// standingNotices carry no time, so that a listing stays the same.
func (v *view) standingNotices(agent schemas.Identity) (notices []schemas.Notice) {
	for _, s := range v.sources {
		if !mayUse(agent, s.ID) || !s.staffed() {
			continue
		}
		if failure := s.current.Source.Failure; failure != "" {
			notices = append(notices, schemas.Notice{Source: s.ID, Message: "Source " + s.ID + " " + failureNews(failure)})
		}
		for _, notice := range s.current.Source.Notices {
			notices = append(notices, schemas.Notice{Source: s.ID, Message: clip(notice)})
		}
	}
	return notices[:min(len(notices), maxNotices)]
}

func (v *view) pending(agent schemas.Identity) []string {
	pending := []string{}
	for _, s := range v.sources {
		if mayUse(agent, s.ID) && v.state(s) == schemas.SourcePending {
			pending = append(pending, s.ID)
		}
	}
	return pending
}

// some lists the first few names, and counts the rest.
func some(names []string) string {
	const few = 8
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

// clip bounds text from outside that goes into a message.
func clip(text string) string {
	const limit = 500
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
