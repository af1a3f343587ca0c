package gitcache

import (
	"context"
	"regexp"

	"forgegate/services/gate/internal/fault"
)

const maxPointerBytes = 1024

var pointer = regexp.MustCompile(`^version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:[0-9a-f]{64}\r?\nsize \d+\s*$`)

func isPointer(data string) bool { return len(data) < maxPointerBytes && pointer.MatchString(data) }

// tracking knows which paths of a tree Git LFS tracks.
type tracking struct{ *attributes }

func newTracking(files *snapshot) tracking { return tracking{newAttributes(files, "filter")} }

func (t tracking) tracks(ctx context.Context, path string) (bool, error) {
	set, err := t.of(ctx, path)
	return set["filter"] == "lfs", err
}

// check refuses raw bytes at a tracked path.
func (t tracking) check(ctx context.Context, path string, e entry) error {
	if e.kind() != "file" {
		return nil
	}
	if tracked, err := t.tracks(ctx, path); err != nil || !tracked {
		return err
	}
	h, err := t.files.store.info(ctx, e.id())
	if err != nil || h.size == 0 {
		return err
	}
	if h.size < maxPointerBytes {
		if data, err := t.files.store.read(ctx, e.id(), path, maxPointerBytes); err != nil || isPointer(data) {
			return err
		}
	}
	return fault.Invalid("Git LFS tracks %q, so only a pointer may be committed there, and the gate does not upload LFS objects: use a path that .gitattributes does not track, or ask a person to add the file", path)
}
