package facts

import (
	"cmp"
	"context"
	"strings"

	"forgegate/services/gate/internal/footer"
	"forgegate/services/gate/internal/store"
)

// TextVersion names a title or a body, whatever footer, line ends and outer spaces the forge has stored it with.
func TextVersion(text string) string {
	return store.SHA256([]byte(strings.TrimSpace(strings.ReplaceAll(footer.Strip(text), "\r\n", "\n"))))[:16]
}

// HasSeen reports whether the caller has written or read the present text of a thing that it made.
func (w *World) HasSeen(ctx context.Context, thing store.Thing, text string) (bool, error) {
	caller, version := w.Call.Caller.GetId(), TextVersion(text)
	owner, err := w.sources.Store.Owner(ctx, thing)
	// For what was made under store format 2, no version is known.
	if err != nil || owner.Head == "" {
		return err == nil, err
	}
	// A text that the caller has overwritten is there again only because someone put it back.
	replaced, err := w.sources.Store.Recall(ctx, store.TextReplaced(caller, thing, version))
	if err != nil || replaced.IsZero() && strings.Contains(owner.Head, version) {
		return err == nil, err
	}
	seen, err := w.sources.Store.Recall(ctx, store.TextSeen(caller, w.Key, version))
	return !seen.IsZero() && !seen.Before(replaced), err
}

// NoteTextsRead stores that the caller has read the texts of a thing that its agent signed.
func (s *Sources) NoteTextsRead(ctx context.Context, w *World, thing store.Thing, texts ...string) error {
	for _, text := range texts {
		seen, err := w.HasSeen(ctx, thing, text)
		if err == nil && !seen {
			err = s.NoteVersionsRead(ctx, w, TextVersion(text))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// NoteVersionsRead stores that the caller has been shown those versions of texts.
func (s *Sources) NoteVersionsRead(ctx context.Context, w *World, versions ...string) error {
	return s.Store.Change(ctx, func(tx *store.Tx) (err error) {
		for _, version := range versions {
			err = cmp.Or(err, tx.Remember(store.TextSeen(w.Call.Caller.GetId(), w.Key, version), tx.Now))
		}
		return err
	})
}
