package gitcache

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
)

func TestResolve(t *testing.T) {
	f := onGit(t, files{"a": "1"})
	first := f.git("rev-parse", "HEAD")
	f.git("tag", "-a", "-m", "One", "v1")
	f.git("tag", "twin")
	second := f.commit()
	f.publish("twin")
	orphan := f.commit()
	f.publish("doomed")
	f.git("push", "--tags", f.url)
	f.view()
	f.git("push", f.url, ":doomed")
	v := f.view()
	for ref, wanted := range (files{"": first, "v1": first, "twin": second, strings.ToUpper(second[:8]): second, first: first}) {
		id, err := v.Resolve(t.Context(), ref)
		require.NoError(t, err)
		require.Equal(t, wanted, id, ref)
	}
	for _, ref := range []string{"nope", orphan, f.git("rev-parse", "HEAD:a"), "Main"} {
		_, err := v.Resolve(t.Context(), ref)
		require.ErrorContains(t, err, "was not found", ref)
	}
	for pair, wanted := range map[[2]string]bool{{second, first}: true, {first, second}: false, {first, strings.Repeat("1", 40)}: false} {
		has, err := v.Contains(t.Context(), pair[0], pair[1])
		require.NoError(t, err)
		require.Equal(t, wanted, has)
	}
}

func TestReadKindsAndLines(t *testing.T) {
	v := onGit(t, files{"a.txt": "one\ntwo\nthree", "logo.png": "\x89PNG\x00", "latin": "caf\xe9"}).withOddFiles().view()
	resp, err := v.ReadFiles(t.Context(), &pb.ReadFilesRequest{Paths: []string{"a.txt", "logo.png", "latin", "link", "sub", "art/a.psd", "art", "link/x"}})
	require.NoError(t, err)
	var kinds []string
	for _, file := range resp.GetFiles() {
		kinds = append(kinds, file.GetKind())
	}
	require.Equal(t, []string{"", "binary", "binary", "symlink", "submodule", "lfs_pointer", "folder", "missing"}, kinds)
	require.EqualValues(t, 5, resp.GetFiles()[1].GetSize())

	for lines, wanted := range map[[2]int32]string{{2, 2}: "two\n", {2, 0}: "two\nthree", {0, 1}: "one\n", {3, 9}: "three"} {
		resp, err = v.ReadFiles(t.Context(), &pb.ReadFilesRequest{Paths: []string{"a.txt"}, StartLine: lines[0], EndLine: lines[1]})
		require.NoError(t, err)
		file := resp.GetFiles()[0]
		require.Equal(t, wanted, file.GetContent())
		require.Equal(t, []int32{max(lines[0], 1), 3}, []int32{file.GetStartLine(), file.GetTotalLines()})
	}
	_, err = v.ReadFiles(t.Context(), &pb.ReadFilesRequest{Paths: []string{"a.txt"}, StartLine: 4})
	require.ErrorContains(t, err, "which has 3 lines")
}

// pages follows page tokens to the end, and returns how many pages there were.
func pages[R interface{ GetNextPageToken() string }](t *testing.T, get func(token string) (R, error), use func(R)) int {
	t.Helper()
	for count, token := 1, ""; ; count++ {
		resp, err := get(token)
		require.NoError(t, err)
		use(resp)
		if token = resp.GetNextPageToken(); token == "" {
			return count
		}
	}
}

func TestPagesLoseNothingAndStayOnTheirCommit(t *testing.T) {
	f := onGit(t, files{"a": "1"})
	long := files{"lines": strings.Repeat("a needle here\n", 5000), "line": strings.Repeat("議", 30000) + "needle", "small": "s"}
	req := request(put("lines", long["lines"]), put("line", long["line"]), put("small", "s"))
	for i := range 400 {
		req.Files = append(req.Files, put(fmt.Sprintf("d%d/%0100d", i%7, i), "x\n"))
	}
	tip := f.land(req).Update.GetNewCommit()
	first := f.view()
	f.land(request(edit("small", "s", "moved on")))
	later := f.view()
	view := func(token string) *View {
		if token == "" {
			return first
		}
		return later
	}

	read := files{}
	require.Greater(t, pages(t, func(token string) (*pb.ReadFilesResponse, error) {
		return view(token).ReadFiles(t.Context(), &pb.ReadFilesRequest{Ref: "work", Paths: []string{"lines", "line", "small"}, PageToken: token})
	}, func(resp *pb.ReadFilesResponse) {
		for _, file := range resp.GetFiles() {
			read[file.GetPath()] += file.GetContent()
		}
	}), 4)
	require.Equal(t, long, read)

	var paths []string
	require.Equal(t, 2, pages(t, func(token string) (*pb.ListFilesResponse, error) {
		return view(token).ListFiles(t.Context(), &pb.ListFilesRequest{Ref: "work", PageToken: token})
	}, func(resp *pb.ListFilesResponse) { paths = append(paths, resp.GetPaths()...) }))
	require.Equal(t, strings.Fields(f.onForge("work", "ls-tree", "-r", "--name-only", tip)), paths)

	var diff, found string
	pages(t, func(token string) (*pb.GetDiffResponse, error) {
		return view(token).GetDiff(t.Context(), &pb.GetDiffRequest{Head: "work", PageToken: token})
	}, func(resp *pb.GetDiffResponse) { diff += resp.GetDiff() })
	require.Equal(t, f.pipe("", "diff-tree", "-p", "HEAD", tip), diff)

	require.Equal(t, 3, pages(t, func(token string) (*pb.SearchCodeResponse, error) {
		return view(token).SearchCode(t.Context(), &pb.SearchCodeRequest{Ref: "work", Query: "needle", PageToken: token})
	}, func(resp *pb.SearchCodeResponse) {
		for _, match := range resp.GetMatches() {
			found += match.GetText()
		}
	}))
	require.Equal(t, 5001, strings.Count(found, "needle"))

	for _, token := range []string{"x", "-1-1", tip[:12] + "--1-0", "000000000000-0-0", tip[:12] + "-0-ffffff"} {
		_, err := later.ReadFiles(t.Context(), &pb.ReadFilesRequest{Paths: []string{"small"}, PageToken: token})
		require.ErrorIs(t, err, errPageToken, token)
	}
}

func TestListsAndSearch(t *testing.T) {
	f := onGit(t, files{"src/a:b.go": "1\n2\nfunc Één()\n4\n5\n6\nfunc B7()\n", "src/deep/c.md": "func\n", "top": "-v\n", ".gitattributes": "* binary\n"})
	for range commitsPerPage {
		f.git("commit", "--allow-empty", "-m", "Filler")
	}
	f.write(files{"top": "-v\n2\n"})
	f.publish("main")
	v := f.view()
	listed, err := v.ListFiles(t.Context(), &pb.ListFilesRequest{Path: "src/", Depth: 1})
	require.NoError(t, err)
	require.Equal(t, []string{"src/a:b.go", "src/deep/"}, listed.GetPaths())
	for path, wanted := range map[string]int{"": commitsPerPage + 2, "top": 2, "t*": 0} {
		var commits []*pb.Commit
		pages(t, func(token string) (*pb.ListCommitsResponse, error) {
			return v.ListCommits(t.Context(), &pb.ListCommitsRequest{Path: path, PageToken: token})
		}, func(resp *pb.ListCommitsResponse) { commits = append(commits, resp.GetCommits()...) })
		require.Len(t, commits, wanted)
	}
	branches, err := v.ListBranches(t.Context(), &pb.ListBranchesRequest{})
	require.NoError(t, err)
	require.EqualExportedValues(t, []*pb.Branch{{Name: "main", Commit: f.git("rev-parse", "HEAD")}}, branches.GetBranches())

	for req, wanted := range map[*pb.SearchCodeRequest][]*pb.Match{
		{Query: "func", Path: "**/*.go", ContextLines: 1}: {{Path: "src/a:b.go", Line: 2, Text: "2\nfunc Één()\n4"}, {Path: "src/a:b.go", Line: 6, Text: "6\nfunc B7()"}},
		{Query: `B\d\(`, Regex: true, Path: "src"}:        {{Path: "src/a:b.go", Line: 7, Text: "func B7()"}},
		{Query: "één(", IgnoreCase: true}:                 {{Path: "src/a:b.go", Line: 3, Text: "func Één()"}},
		{Query: "-v"}:                                     {{Path: "top", Line: 1, Text: "-v"}},
		{Query: "func", Path: "*.go"}:                     nil,
	} {
		resp, err := v.SearchCode(t.Context(), req)
		require.NoError(t, err)
		require.EqualExportedValues(t, wanted, resp.GetMatches(), req)
	}
	_, err = v.SearchCode(t.Context(), &pb.SearchCodeRequest{Query: "(", Regex: true})
	require.ErrorContains(t, err, "missing closing parenthesis")
}

func TestAReadTakesGitsOtherSpellingsOfARef(t *testing.T) {
	f := onGit(t, files{"a": "1"})
	main, tagged := f.git("rev-parse", "HEAD"), f.commit()
	f.git("tag", "-a", "-m", "Twin", "twin")
	f.git("tag", "v1")
	branch := f.commit()
	f.publish("twin")
	f.git("push", "--tags", f.url)
	v := f.view()
	for ref, wanted := range (files{"HEAD": main, "refs/heads/main": main, "refs/heads/twin": branch, "refs/tags/twin": tagged, "refs/tags/v1": tagged}) {
		read, err := v.ReadFiles(t.Context(), &pb.ReadFilesRequest{Ref: ref, Paths: []string{"a"}})
		require.NoError(t, err)
		diff, err := v.GetDiff(t.Context(), &pb.GetDiffRequest{Base: "HEAD", Head: ref})
		require.NoError(t, err)
		require.Equal(t, []string{wanted, wanted}, []string{read.GetCommit(), diff.GetHeadCommit()}, ref)
		_, err = v.Branch(t.Context(), "new", ref)
		require.ErrorContains(t, err, "not a valid name", "a write takes only the short name")
	}
	for _, ref := range []string{"refs/heads/v1", "refs/tags/main", "refs/heads/", "refs/heads/" + main} {
		_, err := v.ListFiles(t.Context(), &pb.ListFilesRequest{Ref: ref})
		require.ErrorContains(t, err, "was not found", ref)
	}
}

func TestADiffShowsARenameByEitherName(t *testing.T) {
	var lines strings.Builder
	for i := range 40 {
		fmt.Fprintln(&lines, "line", i)
	}
	f := onGit(t, files{"from/old.txt": lines.String(), "other": "moves too\n"})
	f.land(request(
		&pb.FileChange{Path: "to/new.txt", MoveFrom: "from/old.txt", Edits: []*pb.Edit{{OldText: "line 20", NewText: "changed"}}},
		&pb.FileChange{Path: "another", MoveFrom: "other"},
	))
	v, wanted := f.view(), f.onForge("work", "diff", "HEAD", "FETCH_HEAD", "--", "from", "to")
	require.Contains(t, wanted, "rename from from/old.txt")
	for _, paths := range [][]string{{"to/new.txt"}, {"from/old.txt"}, {"to/"}, {"from"}, {"from", "to"}} {
		resp, err := v.GetDiff(t.Context(), &pb.GetDiffRequest{Head: "work", Paths: paths})
		require.NoError(t, err)
		require.Equal(t, wanted, resp.GetDiff(), paths)
	}
}

func TestAnchorsMatchAlikeInAFileFromWindows(t *testing.T) {
	const source = "using System;\n\nclass A {\n  int é; \n}\n"
	v := onGit(t, files{"latin": "caf\xe9\r\nx = 1;\r\n", "lf": source, "crlf": "\uFEFF" + strings.ReplaceAll(source, lf, crlf)}).view()
	search := func(path, query string) (lines []int32) {
		resp, err := v.SearchCode(t.Context(), &pb.SearchCodeRequest{Query: query, Regex: true, Path: path})
		require.NoError(t, err, query)
		for _, match := range resp.GetMatches() {
			for i := range clamp(strings.Count(match.GetText(), lf) + 1) {
				lines = append(lines, match.GetLine()+i)
			}
		}
		return lines
	}
	for query, wanted := range map[string][]int32{
		`System;$`: {1}, `^using`: {1}, `^$`: {2}, `^.$`: {5}, `\s+$`: {4}, `[^;]$`: {3, 4, 5}, `;$|\{$`: {1, 3}, `(?i)^CLASS.*$`: {3}, `é; $`: {4}, `\$`: nil, `\Q;$`: nil,
		`(?i)^USING`: {1}, `(*UTF)System;$`: {1}, `m[^\r\n]$`: {1}, `System;$|\\Release`: {1},
	} {
		assert.Equal(t, wanted, search("lf", query), query)
		assert.Equal(t, wanted, search("crlf", query), query)
	}
	assert.Equal(t, []int32{2}, search("latin", `^x.*;$`))
	assert.Equal(t, []int32{1}, search("crlf", `;\r$`))
	_, err := v.SearchCode(t.Context(), &pb.SearchCodeRequest{Query: "(a$", Regex: true})
	require.ErrorContains(t, err, "'(a$': missing closing parenthesis")
}

func TestADiffSaysWhenItHasTooManyRenamesToPair(t *testing.T) {
	seed, req := files{}, request()
	for i := range maxOtherNames + 2 {
		seed[fmt.Sprint("old/", i)] = fmt.Sprintln(i)
		req.Files = append(req.Files, &pb.FileChange{Path: fmt.Sprint("new/", i), MoveFrom: fmt.Sprint("old/", i)})
	}
	f := onGit(t, seed)
	f.land(req)
	resp, err := f.view().GetDiff(t.Context(), &pb.GetDiffRequest{Head: "work", Paths: []string{"new"}, PageBytes: 1 << 20})
	require.NoError(t, err)
	require.Contains(t, resp.GetNote(), "give both their old and their new folder")
}
