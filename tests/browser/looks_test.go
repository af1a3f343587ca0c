package browser

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
	"forgegate/tests/rig/chromium"
)

var screenshots = flag.String("screenshots", "", "a folder in which to save every page, wide and narrow, light and dark")

const (
	exampleWorkflow = "name: CI\non: [push]\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: actions/checkout@v4\n      - run: npm ci\n      - run: npm test\n"
	exampleGuide    = "# 請求書の書き出し\n\n毎月末に、請求書を CSV で書き出します。\n\n| 列 | 内容 |\n|---|---|\n| 日付 | 発行日 |\n| 金額 | 税込み |\n\n" +
		"1. **設定**を開く\n2. [手順書](https://example.test/a/very/long/address/that/has/to/wrap/on/a/phone)に従う 👩‍💻\n\n" +
		"<!-- 読者には見えないメモ -->\n\n![図](https://example.test/chart.png) invoice\u202efdp.exe\n"
)

// examplePages fills a site as a working day would, and returns its pages by name.
func examplePages(t *testing.T) (*site, map[string]string) {
	owner := "acme"
	if *screenshots == "" {
		owner = rig.Unique(owner)
	}
	s := newSiteOnGitea(t, owner, map[string]string{workflow: exampleWorkflow, "docs/請求書.md": exampleGuide})
	edit := func(path, from, to string) *pb.FileChange {
		return &pb.FileChange{Path: path, Edits: []*pb.Edit{{OldText: from, NewText: to}}}
	}
	small := s.holdCommit("coverage", "Report test coverage in CI", edit(workflow, "npm test", "npm test -- --coverage"))
	documents := s.holdCommit("invoices", "請求書の手順を更新する", edit("docs/請求書.md", "毎月末に", "毎週金曜日に"), file("AGENTS.md", "Run `npm test` first.\n"))
	many := []*pb.FileChange{file("CODEOWNERS", "* @acme/reviewers\n")}
	for i := range 999 {
		many = append(many, file(fmt.Sprintf("src/generated/part%03d.js", i), strings.Repeat(fmt.Sprintf("export const part = %d;\n", i), 20)))
	}
	large := s.holdCommit("generated", "Add the generated client", many...)
	issue, err := s.agents.CreateIssue(s.as("chatgpt"), &pb.CreateIssueRequest{Repo: s.repo, Title: "請求書の金額がずれる", Body: exampleGuide + "\n/approve", Labels: []string{"bug"}})
	require.NoError(t, err)
	_, err = s.agents.CommitFiles(s.as("codex"), &pb.CommitFilesRequest{Repo: s.repo, Branch: "main", Message: "Fix it", Files: many[1:2]})
	require.Error(t, err)

	s.save("invoice-export", "請求書の書き出しを直す", exampleGuide)
	s.save("release-notes", "Draft the release notes", "List what changed since **1.4**.")
	saved, err := s.people.ShowHandoff(s.with(s.reviewer), &pb.ShowHandoffRequest{Id: "release-notes"})
	require.NoError(t, err)
	_, err = s.people.ReleaseHandoff(s.with(s.reviewer), &pb.ConfirmHandoffRequest{Id: "release-notes", Sha256: saved.GetSha256()})
	require.NoError(t, err)

	review := func(held *pb.WriteResult) string { return "/approvals/" + held.GetApprovalId() }
	return s, map[string]string{
		"login": "/login", "inbox": "/", "review": review(small), "documents": review(documents), "large": review(large), "issue": review(issue),
		"handoff": "/handoffs/invoice-export", "released": "/handoffs/release-notes", "activity": "/activity",
		"record": "/activity/" + small.GetApprovalId(), "rules": "/rules", "draft": "/rules/draft", "connections": "/connections", "pause": "/pause",
		"clearances": "/clearances",
	}
}

func TestEveryPageFitsAPhone(t *testing.T) {
	s, pages := examplePages(t)
	b := newTab(t)
	b.Open(s.url)
	b.signIn(s.reviewer)
	for name, path := range pages {
		b.Do(chromedp.EmulateViewport(360, 740))
		b.Open(s.url + path)
		require.Zero(t, b.count("[role=alert]"), "%s: %s", name, b.Text("main"))
		assert.LessOrEqual(t, chromium.Run(b.Tab, chromedp.Evaluate[int]("document.documentElement.scrollWidth")), 360, "%s scrolls sideways", name)
		assert.Empty(t, chromium.Run(b.Tab, chromedp.Evaluate[[]string](`[...document.querySelectorAll("button, select, input:not([type=hidden]), textarea")]
			.filter(e => e.offsetHeight < 44 || e.tagName != "BUTTON" && !e.labels.length).map(e => e.outerHTML)`)), "%s has small or unlabelled controls", name)
		if *screenshots != "" {
			b.photograph(name)
		}
	}

	b.Open(s.url + pages["large"])
	assert.Equal(t, 1000, b.count(".index a"))
	b.Do(chromedp.Click(chromedp.CSS("#changes + details summary")))
	b.click(".index li:last-child a")
	assert.Contains(t, b.Text("#f1000"), "export const part = 998;")
}

func (b *tab) photograph(name string) {
	for size, width := range map[string]int64{"phone": 390, "desktop": 1000} {
		for _, scheme := range []string{"light", "dark"} {
			b.colours(scheme)
			b.Do(chromedp.EmulateViewport(width, 600))
			height := chromium.Run(b.Tab, chromedp.Evaluate[int64]("document.documentElement.scrollHeight"))
			b.Do(chromedp.EmulateViewport(width, min(height, 2400)))
			path := filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%s.png", name, size, scheme))
			require.NoError(b.t, os.WriteFile(path, chromium.Run(b.Tab, chromedp.CaptureScreenshot()), 0o600))
		}
	}
}
