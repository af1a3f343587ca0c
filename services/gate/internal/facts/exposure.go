package facts

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"
)

// This file keeps the gate's own credentials, where someone has put them on the forge, out of every answer.

// exposedIn returns where a text from the forge has such a credential, and tells the operator if it has one.
func (w *World) exposedIn(ctx context.Context, text string) [][2]int {
	spans := w.sources.Secrets.OwnSpans(text, w.credentials()...)
	if len(spans) > 0 {
		if _, first := w.sources.exposed.SetIfAbsent(w.Key, new(w.Now())); first {
			w.sources.Exposed(ctx, w)
		}
	}
	return spans
}

// Exposes reports whether any of some texts from the forge has a credential of the gate's.
func (w *World) Exposes(ctx context.Context, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return len(w.exposedIn(ctx, text)) > 0 })
}

// MaskOwn hides the gate's own credentials in a text from the forge.
func (w *World) MaskOwn(ctx context.Context, text string) string {
	if !w.Exposes(ctx, text) {
		return text
	}
	return w.sources.Secrets.MaskOwn(text, w.credentials()...)
}

// MaskAnswer is MaskOwn for every text of a message, in place.
func (w *World) MaskAnswer(ctx context.Context, answer proto.Message) {
	walk(answer, walker{text: func(_ fieldPath, text string) string { return w.MaskOwn(ctx, text) }})
}
