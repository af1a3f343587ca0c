package e2e_test

import (
	"crypto/sha1"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
	"forgegate/tests/rig"
)

// seedProperties makes the properties quick and repeatable. -rapid.checks and -rapid.seed override it.
func seedProperties() {
	_ = flag.Set("rapid.checks", "25")
	_ = flag.Set("rapid.seed", "8470")
	_ = flag.Set("rapid.nofailfile", "true")
}

// onGitHub gives a world the practice forge in place of Gitea, whose pushes are ten times slower.
func onGitHub(p *rig.PracticeServer) func(*world) {
	return func(w *world) {
		w.config.Forges = []gate.Forge{{ForgeConfig: gate.ForgeConfig{Name: "github", Kind: "github", URL: p.APIURL, Token: gate.Secret(p.Token)}}}
		w.config.Policy.Repos = []string{"acme/app*"}
	}
}

var seedFiles = map[string]string{"README.md": "# App\n", "src/a.go": "package a\n", "docs/old.md": "Old\n", ".env": "A=1\n", workflow: "on: push\n", "db/1.sql": "--\n"}

// changes draws, by path, new contents or nil for a deletion. Most touch no guard.
func changes(t *rapid.T) map[string]*string {
	paths := slices.Concat(slices.Sorted(maps.Keys(seedFiles)), []string{
		"src/b.go", "src/deep/er/c.go", "docs/議事録 (案).md", "a#b?.md", "100%.txt", "x y", ".env.example", "keys/id_rsa", "sub/CLAUDE.md", "db/2.sql",
	})
	content := rapid.Ptr(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "a\r\nb\r\n", "\x00\x01"})), true)
	drawn := rapid.MapOfN(rapid.SampledFrom(paths), content, 1, 4).Draw(t, "changes")
	for path, content := range drawn {
		if old, exists := seedFiles[path]; content == nil && !exists || content != nil && *content == old {
			drawn[path] = new("new\n")
		}
	}
	return drawn
}

func blobID(content string) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
}

// judged returns the newest decision, and what the policy said, with the files that it was shown.
func (w *world) judged() (result string, said, shown []string) {
	list, err := w.people().ListRecords(w.asAdmin(), &pb.ListRecordsRequest{PageSize: 10, WithInputs: true})
	require.NoError(w.t, err)
	record := list.GetRecords()[slices.IndexFunc(list.GetRecords(), func(r *pb.Record) bool { return r.GetAction() == "commit_files" })]
	for _, v := range slices.Concat(record.GetPayload().GetVerdict().GetDeny(), record.GetPayload().GetVerdict().GetHold()) {
		said = append(said, v.GetRule()+": "+v.GetMessage())
	}
	for _, f := range record.GetPayload().GetInput().GetFiles() {
		shown = append(shown, fmt.Sprint(f.GetPath(), " ", f.GetStatus(), " ", f.GetSize()))
	}
	slices.Sort(shown)
	return record.GetResult(), said, shown
}

func TestEveryRouteGivesOneVerdictAndWhatLandsWasJudged(t *testing.T) {
	t.Parallel()
	github := rig.Practice(t)
	github.Repo(t, practice.Repo{Owner: "acme", Name: "app", Files: seedFiles})
	w := newWorld(t, "files: {deny: ['db/**']}\nbudgets: {writes_per_hour: -1, audit_reads_kb_per_minute: -1, audit_refusals_kb_per_minute: -1}\n", onGitHub(github))
	claude := w.agent("claude", repo{name: "acme/app"})
	local := claude.clone()
	main := local.git("rev-parse", "HEAD")

	rapid.Check(t, func(rt *rapid.T) {
		drawn, want := changes(rt), maps.Clone(seedFiles)
		var files []obj
		var changed []string
		local.git("reset", "--hard", main)
		for _, path := range slices.Sorted(maps.Keys(drawn)) {
			content, onDisk := drawn[path], filepath.Join(local.dir, path)
			if content == nil {
				delete(want, path)
				files, changed = append(files, obj{"path": path, "delete": true}), append(changed, path+" deleted 0")
				require.NoError(rt, os.Remove(onDisk))
				continue
			}
			_, existed := want[path]
			want[path], files = *content, append(files, file(path, *content))
			changed = append(changed, fmt.Sprint(path, map[bool]string{false: " added ", true: " modified "}[existed], len(*content)))
			require.NoError(rt, os.MkdirAll(filepath.Dir(onDisk), 0o700))
			require.NoError(rt, os.WriteFile(onDisk, []byte(*content), 0o600))
		}
		slices.Sort(changed)
		local.commit("Change files", nil)

		var verdicts [][]string
		for _, via := range append([]string{"git"}, gateways...) {
			branch := rig.Unique("work-")
			if via == "git" {
				_ = rig.GitCommand(local.dir, "push", "origin", "HEAD:refs/heads/"+branch).Run() // The record has the verdict.
			} else {
				_, _ = claude.through(via).call("commit_files", with(commit(branch, files...), "based_on", main))
			}
			result, said, shown := w.judged()
			verdicts = append(verdicts, append(said, result))
			require.Equal(rt, verdicts[0], verdicts[len(verdicts)-1], via)
			require.Equal(rt, changed, shown, via)

			err := rig.GitCommand(local.dir, "fetch", github.GitURL(github.Token, "acme/app"), branch).Run()
			require.Equal(rt, result == "allowed", err == nil, "%s was %s", via, result)
			if err == nil {
				var tree []string
				for path, content := range want {
					tree = append(tree, "100644 blob "+blobID(content)+"\t"+path)
				}
				require.ElementsMatch(rt, tree, strings.Split(local.git("-c", "core.quotePath=false", "ls-tree", "-r", "FETCH_HEAD"), "\n"))
			}
		}
	})
}

// respelt draws another way to write a name, as a forge or a file system might take it.
func respelt(t *rapid.T, name string, prefixes, suffixes []string) string {
	var spelling strings.Builder
	spelling.WriteString(rapid.SampledFrom(append([]string{"", "", ""}, prefixes...)).Draw(t, "prefix"))
	for _, r := range name {
		ways := slices.Repeat([]string{string(r), string(unicode.ToUpper(r))}, 8)
		ways = append(ways, map[rune][]string{'k': {"\u212a"}, 's': {"\u017f"}, '/': {"//", "/./", `\`, "/x/../"}, 'i': {"i\u200c"}}[r]...)
		spelling.WriteString(rapid.SampledFrom(ways).Draw(t, "letter"))
	}
	return spelling.String() + rapid.SampledFrom(append([]string{"", "", ""}, suffixes...)).Draw(t, "suffix")
}

func TestNoSpellingGetsPastAGuard(t *testing.T) {
	t.Parallel()
	github := rig.Practice(t)
	for _, name := range []string{"app", "app-keys"} {
		github.Repo(t, practice.Repo{Owner: "acme", Name: name, Files: map[string]string{"README.md": "x"}})
	}
	w := newWorld(t, "overrides:\n  - when: {repo: acme/app-keys}\n    files: {deny: ['**']}\n", onGitHub(github))
	claude := w.agent("claude", repo{name: "acme/app"})
	rapid.Check(t, func(rt *rapid.T) {
		for range 10 {
			for _, args := range []obj{
				with(commit("work", file("a", "x")), "repo", respelt(rt, "acme/app-keys", []string{"github:", "/", " "}, []string{".git", "/", " ", "?x", "#", "%20"})),
				commit(respelt(rt, rapid.SampledFrom([]string{"main", "master", "release/1"}).Draw(rt, "branch"), []string{"refs/heads/", "heads/", "/"}, []string{"/", ".", " ", "^{}"}), file("a", "x")),
				commit("work", file(respelt(rt, rapid.SampledFrom([]string{workflow, ".github./workflows/a", "keys/id_rsa", "agents.md", ".env"}).Draw(rt, "path"), []string{"./", "/", "x/../"}, []string{"/", "/.", ".", " ", "::$DATA"}), "x")),
			} {
				if answer, err := claude.call("commit_files", with(args, "dry_run", true)); err == nil {
					require.Contains(rt, string(answer), `"holds"`, "%q", args)
				}
			}
		}
	})
}
