package gate_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/secrets"
	"forgegate/services/gate/internal/store"
)

func TestAGenericFindingThatTheDefaultBranchHasPasses(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	generic, provider := `api_token = "`+store.SHA256([]byte("a"))[:32]+`"`+"\n", newSecret()+"\n"
	w.expect("refused secrets")(w.CommitFiles(w.claude, put("work", "b", generic)))
	w.person("main", map[string]string{"a": generic + provider})
	w.done(w.CommitFiles(w.claude, put("work", "b", generic)))
	w.expect("held held_files")(w.CommitFiles(w.claude, put("work", workflow, generic)))
	w.expect("refused secrets")(w.CommitFiles(w.claude, put("work", "c", provider)))
	w.expect("refused secrets")(w.AddComment(w.claude, comment(app, generic)))
}

func TestTheGatesOwnTokenIsMaskedInEveryAnswer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy{"settings.yaml": "identity: {edit_others: true}"})
	token, tail := w.botToken, w.botToken[len(w.botToken)-12:]
	file := "before\n" + strings.Repeat("x", 990) + " " + token + " rest\nafter\n"
	w.clone(app).commit("Leak "+token, map[string]string{"config": file}).pushAsPerson("leak")
	number := int32(w.app.AddIssue(practice.Issue{Title: "Leak", Body: "It is " + token, Author: "bot", Comments: []practice.Comment{{Author: "bot", Body: token}}}))
	var answers []string
	note := func(answer proto.Message, err error) string {
		require.NoError(t, err)
		answers = append(answers, fmt.Sprint(answer))
		return answers[len(answers)-1]
	}
	assert.Contains(t, note(w.GetIssue(w.claude, &pb.GetIssueRequest{Repo: app, IssueNumber: number})), secrets.OwnMask)
	note(w.ListIssues(w.claude, &pb.ListIssuesRequest{Repo: app, WithBodies: true}))
	note(w.ListCommits(w.claude, &pb.ListCommitsRequest{Repo: app, Ref: "leak"}))
	for read, diff := (&pb.ReadFilesRequest{Repo: app, Ref: "leak", Paths: []string{"config"}, PageBytes: 1000}), (&pb.GetDiffRequest{Repo: app, Head: "leak", PageBytes: 1000}); ; {
		files, err := w.ReadFiles(w.claude, read)
		note(files, err)
		changes, err := w.GetDiff(w.claude, diff)
		note(changes, err)
		if read.PageToken, diff.PageToken = files.GetNextPageToken(), changes.GetNextPageToken(); diff.GetPageToken() == "" {
			break
		}
	}
	search := func(query string) string {
		return note(w.SearchCode(w.claude, &pb.SearchCodeRequest{Repo: app, Ref: "leak", Query: query, Regex: true, ContextLines: 1}))
	}
	assert.Contains(t, search("rest"), secrets.OwnMask)
	assert.Equal(t, search("no such text"), search(token[:10]), "a right guess looks like a wrong one")
	assert.NotContains(t, note(w.ListIssues(w.claude, &pb.ListIssuesRequest{Repo: app, Query: token[4:14]})), "Leak")
	for _, answer := range answers {
		assert.NotContains(t, answer, tail)
		assert.NotContains(t, answer, token[:8])
	}
	assert.Contains(t, fmt.Sprint(w.records("")), "replace the token")

	assert.Contains(t, failure(w.CommitFiles(w.claude, from("leak", edit("guess", "config", token[:10], "x")))), "occurs 0 times")
	w.app.Protect("leak")
	w.done(w.CommitFiles(w.claude, from("leak", edit("work", "config", "after", "later"))))
	kept, err := w.app.File("work", "config")
	require.NoError(t, err)
	assert.Equal(t, strings.Replace(file, "after", "later", 1), kept)
	whole := put("work", "config", strings.Replace(file, token, secrets.OwnMask, 1))
	whole.BasedOn = w.app.Head("work")
	assert.Contains(t, failure(w.CommitFiles(w.claude, whole)), "a mask is never written back")
	assert.Contains(t, failure(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: number, Body: new("Still " + secrets.OwnMask)})), "a mask is never written back")
	w.done(w.CommitFiles(w.claude, edit("work", "config", secrets.OwnMask, "$TOKEN")))
}

func TestAValueIsJudgedWithTheLinesBeforeIt(t *testing.T) {
	t.Parallel()
	w, key := newWorld(t, nil), store.SHA256([]byte("key"))[:32]
	files := map[string]string{
		"pod.yaml": "- name: DB_PASSWORD\n  value: changeme\n", "a.js": "const API_SECRET =\n  'changeme';\n", "a.plist": "<key>API_KEY</key>\n<string>changeme</string>\n",
	}
	w.person("main", files)
	for path := range files {
		assert.Contains(t, failure(w.CommitFiles(w.claude, edit("work", path, "changeme", key))), path+" line 2")
	}

	w.person("main", map[string]string{workflow: "API_TOKEN: >-\n  " + key + "\na: 1\nb: 2\nc: 3\n"})
	diff := w.show(w.expect("held held_files")(w.CommitFiles(w.claude, edit("work", workflow, "c: 3", "c: something else"))).GetApprovalId()).GetDiff()
	assert.Contains(t, diff, "[masked generic-api-key]")
	assert.NotContains(t, diff, key)
}

func TestAHeldFileMayKeepASecretThatItHad(t *testing.T) {
	t.Parallel()
	w, secret := newWorld(t, nil), newSecret()
	req := put("work", workflow, secret+"\nnew\n")
	req.BasedOn = w.person("main", map[string]string{workflow: secret + "\n"})
	id := w.expect("held held_files")(w.CommitFiles(w.claude, req)).GetApprovalId()
	assert.NotContains(t, fmt.Sprint(w.show(id), w.records("")), secret)
}

func TestAHoldsRequestGoesWhenItCloses(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(w *world, id string){
		"done": func(w *world, id string) { w.approve(id) },
		"rejected": func(w *world, id string) {
			require.NoError(w.t, second(w.Reject(w.admin, &pb.RejectRequest{Id: id, Reason: "No"})))
		},
		"expired": func(w *world, _ string) { w.pass(73 * time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, unseen := newWorld(t, nil), rand.Text()
			req := addFile("work", workflow)
			req.RequestId = unseen // Nothing but the stored request has it.
			id := w.held(w.CommitFiles(w.claude, req))
			onDisk := func() (found bool) {
				for _, name := range []string{"forgegate.db", "forgegate.db-wal"} {
					data, _ := os.ReadFile(filepath.Join(w.config.DataDir, name))
					found = found || bytes.Contains(data, []byte(unseen))
				}
				return found
			}
			require.True(t, onDisk())
			end(w, id)
			assert.False(t, onDisk())
			assert.Equal(t, name, w.show(id).GetState())
			assert.Contains(t, w.show(id).GetDiff(), workflow)
		})
	}
}
