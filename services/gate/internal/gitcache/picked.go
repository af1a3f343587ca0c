package gitcache

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

var pickedFrom = regexp.MustCompile(`\(cherry picked from commit ([0-9a-f]{40,64})\)`)

// PickedMessage returns the message of the commit on the default branch from which one says that it was cherry-picked, or "".
func (ch *Change) PickedMessage(ctx context.Context, message string) (string, error) {
	if !strings.Contains(message, "(cherry picked") {
		return "", nil
	}
	s, found := ch.view.store, pickedFrom.FindStringSubmatch(message)
	if found == nil {
		return "", nil
	}
	if h, err := s.info(ctx, found[1]); err != nil || h.kind != "commit" {
		return "", err
	}
	if merged, err := s.reaches(ctx, slices.Values(ch.accepted(nil)), found[1]); !merged || err != nil {
		return "", err
	}
	source, err := s.commit(ctx, found[1])
	if err != nil {
		return "", err
	}
	return text(source.message), nil
}
