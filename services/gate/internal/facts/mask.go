package facts

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/secrets"
)

// The bounds of a Change in the audit log. Once it has maxChangeBytes, further lists are
// left empty and further texts keep minTextBytes, which is enough for a name or an id.
const (
	maxChangeBytes = 1 << 20
	maxTextBytes   = 256 << 10
	minTextBytes   = 256
	maxListItems   = 100
)

// shortestSecret is a length under which the scanner finds nothing.
const shortestSecret = 8

// Secrets finds the secrets in a text. The caller's own forge token counts as one.
func (w *World) Secrets(text string) []secrets.Finding {
	return w.sources.Secrets.Find(text, w.credentials()...)
}

// secretsNamedBefore finds the secrets at the start of a run that only the lines before it give away, as when a placeholder is filled in.
func (w *World) secretsNamedBefore(run gitcache.Run) (found []secrets.Finding) {
	const reach = 4 << 10
	if len(run.Before) == 0 || len(run.Text) < shortestSecret {
		return nil
	}
	start := run.Text[:min(len(run.Text), reach)]
	if len(start) < len(run.Text) {
		start = start[:bytes.LastIndexByte(start, '\n')+1] // Half a value would be another secret.
	}
	earlier := bytes.Count(run.Before, []byte{'\n'})
	for _, f := range w.Secrets(string(run.Before) + string(start)) {
		if f.LastLine > earlier {
			f.Line = max(f.Line-earlier, 1)
			found = append(found, f)
		}
	}
	return found
}

// MaskDiff is Mask for a change's diff. Its marks and its cut context can hide what a value
// is, so the values are taken from the whole files.
func (w *World) MaskDiff(ctx context.Context, change *gitcache.Change, diff string) (string, error) {
	masks := map[string]string{}
	err := change.Texts(ctx, func(text string) {
		for _, f := range w.Secrets(text) {
			for line := range strings.Lines(f.Value()) {
				if line = strings.TrimSpace(line); len(line) >= shortestSecret && !strings.HasPrefix(line, "-----") {
					masks[line] = "[masked " + f.Kind + "]"
				}
			}
		}
	})
	var pairs []string
	for _, value := range slices.Backward(slices.Sorted(maps.Keys(masks))) { // A value goes before its own start.
		pairs = append(pairs, value, masks[value])
	}
	return strings.NewReplacer(pairs...).Replace(w.Mask(diff)), err
}

// Mask hides the secrets in a text.
func (w *World) Mask(text string) string { return w.sources.Secrets.Mask(text, w.credentials()...) }

func (w *World) credentials() []string {
	if w.Repo.As == "" {
		return nil
	}
	return []string{string(w.Repo.As)}
}

// MaskAll hides the secrets in every text of a message, in place, so that a new field cannot be forgotten.
func (w *World) MaskAll(message proto.Message) {
	walk(message, walker{text: func(_ fieldPath, text string) string { return w.Mask(text) }})
}

// Change returns a plan and the state that it replaces as the audit log keeps them: masked,
// of bounded size, and with a list of the values that are therefore not exact.
func (w *World) Change(plan *pb.Plan, replaced *pb.FormerState) *pb.Change {
	change, room := proto.CloneOf(&pb.Change{Replaced: replaced, Plan: plan}), maxChangeBytes
	var alterations []*pb.Alteration
	walk(change, walker{
		list: func(at fieldPath, list protoreflect.List) {
			if limit := min(maxListItems, max(room, 0)); list.Len() > limit {
				list.Truncate(limit)
				alterations = append(alterations, &pb.Alteration{Field: string(at), Shortened: true})
			}
		},
		text: func(at fieldPath, text string) string {
			masked := w.Mask(text)
			kept := masked
			if limit := min(maxTextBytes, max(room, minTextBytes)); len(kept) > limit {
				kept = strings.ToValidUTF8(kept[:limit], "")
			}
			if kept != text {
				alterations = append(alterations, &pb.Alteration{Field: string(at), Masked: masked != text, Shortened: kept != masked})
			}
			room -= len(kept)
			return kept
		},
	})
	change.Alterations = alterations
	return change
}

// Texts visits every text of a message, with the path of its field.
func Texts(message proto.Message, visit func(field, text string)) {
	walk(message, walker{text: func(at fieldPath, text string) string {
		visit(string(at), text)
		return text
	}})
}
