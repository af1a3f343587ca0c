// Package chromium gives a test a real browser. It stands apart from rig so that
// only the tests that need one link its driver.
package chromium

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"forgegate/tests/rig"
)

// Tab is the one page of a fresh Chromium.
type Tab struct {
	t   *testing.T
	ctx context.Context
}

// Start runs a browser until the test ends.
func Start(t *testing.T, options ...chromedp.ExecAllocatorOption) *Tab {
	// Not t.TempDir: Chromium's helpers may still write there for a moment after it has closed.
	profile, err := os.MkdirTemp("", "chromium") //nolint:usetesting // see above
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	options = append(options, chromedp.ExecPath(rig.Program(t, "chromium")), chromedp.UserDataDir(profile))
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	options = append(options, chromedp.Flag("no-sandbox", os.Getuid() == 0))

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &Tab{t, ctx}
	b.Do(chromedp.EmulateViewport(1100, 800))
	return b
}

// Context is the one with which the driver reaches the tab.
func (b *Tab) Context() context.Context { return b.ctx }

// Do takes steps, and ends the test if one fails.
func (b *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// Run returns an action's result, and ends the test if it fails.
func Run[T any](b *Tab, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, action)
	require.NoError(b.t, err)
	return result
}

// Open goes to an address.
func (b *Tab) Open(url string) { b.t.Helper(); b.Do(chromedp.Navigate(url)) }

// Fill types into a field.
func (b *Tab) Fill(selector, text string) {
	b.t.Helper()
	b.Do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// Text is what a person can read in an element.
func (b *Tab) Text(selector string) string {
	b.t.Helper()
	return Run(b, chromedp.Evaluate[string](fmt.Sprintf("document.querySelector(%q).innerText", selector)))
}
