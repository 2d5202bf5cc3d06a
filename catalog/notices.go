package catalog

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/toolbus/toolbus/schemas"
)

// maxNotices bounds a reply. The notices of one change are never split, so a reply may have a few more.
const maxNotices = 200

// noticesSince answers [Catalog.Notices]. A cursor is a revision of the catalog's bucket, so any daemon can continue
// from it.
func noticesSince(ctx context.Context, views *views, agent schemas.Identity, cursor string) (notices []schemas.Notice, pending []string, next string, err error) {
	from, err := strconv.ParseUint(cmp.Or(cursor, "0"), 10, 64)
	if err != nil {
		return nil, nil, "", invalid("cursor is not one that updates returned")
	}
	v := views.synced(ctx)
	notices, upTo := []schemas.Notice{}, max(from, v.position)
	switch {
	case cursor == "":
		notices = append(notices, v.currentNotices(agent)...)
	case upTo > from:
		// The bucket keeps only the latest value of a key. So the mirror may have skipped a record that was replaced while
		// it read, and that record's notices are in the one that replaced it.
		if err := views.storage.sync(ctx); err != nil {
			return nil, nil, "", err
		}
		v = views.current()
		notices, upTo = v.noticesBetween(agent, from, upTo)
	}
	return notices, v.pending(agent), strconv.FormatUint(upTo, 10), nil
}

// noticesBetween returns the stored notices after one revision and up to another, oldest first. It also returns the
// revision that it reached, which is earlier than upTo if there are too many for one reply.
func (v *view) noticesBetween(agent schemas.Identity, from, upTo uint64) (notices []schemas.Notice, reached uint64) {
	type sourceNotice struct {
		source string
		storedNotice
	}
	var found []sourceNotice
	for _, record := range v.records {
		for _, notice := range record.Notices {
			if from < notice.Revision && notice.Revision <= upTo && mayUse(agent, record.ID) {
				found = append(found, sourceNotice{record.ID, notice})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b sourceNotice) int { return cmp.Compare(a.Revision, b.Revision) })
	notices = []schemas.Notice{}
	for i, notice := range found {
		if i >= maxNotices && notice.Revision != found[i-1].Revision {
			return notices, found[i-1].Revision
		}
		notices = append(notices, schemas.Notice{Source: notice.source, Message: notice.Message, Time: notice.Time})
	}
	return notices, upTo
}

// currentNotices are the failures and the own notices of the agent's sources. They carry no time, so that a listing
// stays the same while nothing changes.
func (v *view) currentNotices(agent schemas.Identity) (notices []schemas.Notice) {
	for _, s := range v.sources {
		if !mayUse(agent, s.ID) || !s.hasWorkers() {
			continue
		}
		if failure := s.current.Source.Failure; failure != "" {
			notices = append(notices, schemas.Notice{Source: s.ID, Message: "Source " + s.ID + " " + describeFailure(failure)})
		}
		for _, notice := range s.current.Source.Notices {
			notices = append(notices, schemas.Notice{Source: s.ID, Message: clip(notice)})
		}
	}
	return notices[:min(len(notices), maxNotices)]
}
