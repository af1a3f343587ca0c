package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
)

// allOperations switches on the two that are off by default, and lets a merge go without a second account.
const allOperations = "tools: [\"*\", merge_pull_request, create_release]\nmerges: {approvals: 0}\n"

// operationsSection times every operation on small inputs.
func operationsSection(b *bench) {
	f := b.startGitea()
	f.seedTask()
	agents := b.everyRoute(f.forge, allOperations)
	operations := slices.Concat(b.reads(agents[0]), f.writes(), b.withPeople())
	for _, method := range pb.Operations() {
		// Gitea 1.25 has no API for rerun_checks.
		if pb.Action(method) != "rerun_checks" && !slices.ContainsFunc(operations, func(op operation) bool { return op.name == pb.Action(method) }) {
			b.fail("operations", fmt.Errorf("%s has no row: add one to operations.go", pb.Action(method)))
		}
	}
	b.matrix("Every operation, on real Gitea", f.forge, agents, operations)
}

func (b *bench) read(request proto.Message, wanted string) operation {
	return operation{row: row{name: pb.Action(methodOf(request)), lasts: b.round / 12}, request: always(request), wanted: wanted}
}

func (b *bench) reads(a *agent) []operation {
	pull := number(a.pull())
	return []operation{
		b.read(&pb.ListReposRequest{}, repo),
		b.read(&pb.ListIssuesRequest{Repo: repo}, issueTitle(1)),
		b.read(&pb.GetIssueRequest{Repo: repo, IssueNumber: 1}, commentBody),
		b.read(&pb.GetIssueCommentsRequest{Repo: repo, IssueNumber: 1}, commentBody),
		b.read(&pb.ListLabelsRequest{Repo: repo}, "importer"),
		b.read(&pb.ListBranchesRequest{Repo: repo}, "fix/"),
		b.read(&pb.ListCommitsRequest{Repo: repo}, "Start"),
		b.read(&pb.ListFilesRequest{Repo: repo, Path: "src"}, "part2.go"),
		b.read(&pb.ReadFilesRequest{Repo: repo, Paths: []string{taskPath(0), taskPath(1), taskPath(2)}}, "package part2"),
		b.read(&pb.SearchCodeRequest{Repo: repo, Query: "func Load150x1("}, "lib/part50/load.go"),
		b.read(&pb.GetDiffRequest{Repo: repo, PullNumber: pull}, "+package part"),
		b.read(&pb.ListPullRequestsRequest{Repo: repo}, "fix/"),
		b.read(&pb.GetPullRequestRequest{Repo: repo, PullNumber: pull}, "new/"),
		b.read(&pb.GetChecksRequest{Repo: repo}, "No check"),
		b.read(&pb.GetRulesRequest{Repo: repo}, "branch"),
	}
}

// write does without the round that warms up: the reads before it have done that.
func write(name string, request func(a *agent) proto.Message) operation {
	return operation{row: row{name: name, cold: true}, request: request, wanted: done}
}

func (f realForge) writes() []operation {
	merge := write("merge_pull_request", func(a *agent) proto.Message {
		commit := newCommit(1, taskFileSize)
		head := field(a.do(commit), "commit")
		pull := number(a.do(newPull(commit.GetBranch())))
		f.awaitMergeable(pull)
		return &pb.MergePullRequestRequest{Repo: repo, PullNumber: pull, Method: "merge", HeadCommit: head}
	})
	merge.rounds = 1
	return []operation{
		write("create_issue", func(*agent) proto.Message { return newIssue("bug") }),
		write("update_issue", func(a *agent) proto.Message {
			return &pb.UpdateIssueRequest{Repo: repo, IssueNumber: a.issue(), Title: new(unique("The importer stops"))}
		}),
		write("add_comment", func(a *agent) proto.Message { return newComment(a.issue()) }),
		write("update_comment", func(a *agent) proto.Message {
			made := a.own("comment", func() string { return a.do(newComment(a.issue())) })
			return &pb.UpdateCommentRequest{Repo: repo, CommentId: must(strconv.ParseInt(field(made, "comment_id"), 10, 64)), Body: unique(commentBody)}
		}),
		write("create_branch", func(*agent) proto.Message { return &pb.CreateBranchRequest{Repo: repo, Branch: unique("fix/zone")} }),
		write("delete_branch", func(a *agent) proto.Message {
			branch := unique("fix/zone")
			a.do(&pb.CreateBranchRequest{Repo: repo, Branch: branch})
			return &pb.DeleteBranchRequest{Repo: repo, Branch: branch}
		}),
		write("commit_files", func(*agent) proto.Message { return newCommit(1, taskFileSize) }),
		// Each merge makes Gitea check all open pull requests again, so it comes while they are few.
		merge,
		write("create_pull_request", func(a *agent) proto.Message { return newPull(a.branch()) }),
		write("update_pull_request", func(a *agent) proto.Message {
			return &pb.UpdatePullRequestRequest{Repo: repo, PullNumber: number(a.pull()), Title: new(unique("Read the zone"))}
		}),
		write("review_pull_request", func(a *agent) proto.Message {
			return &pb.ReviewPullRequestRequest{Repo: repo, PullNumber: number(a.pull()), Event: "comment", Body: unique(commentBody)}
		}),
		write("create_release", func(a *agent) proto.Message {
			head := field(a.do(&pb.ListFilesRequest{Repo: repo}), "commit")
			return &pb.CreateReleaseRequest{Repo: repo, Tag: unique("v1.0"), Commit: head, Title: "Zones", Notes: commentBody}
		}),
	}
}

// awaitMergeable waits for the check that Gitea runs in the background.
func (f realForge) awaitMergeable(pull int32) {
	for range 600 {
		var state struct{ Mergeable bool }
		if check(f.call(http.MethodGet, fmt.Sprint(repo, "/pulls/", pull), nil, &state)); state.Mergeable {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	check(errors.New("the pull request did not become mergeable in 30 seconds"))
}

func (b *bench) withPeople() []operation {
	quick := func(name, wanted string, request func(a *agent) proto.Message) operation {
		return operation{row: row{name: name, lasts: b.round / 12}, request: request, wanted: wanted}
	}
	return []operation{
		quick("get_approval", "pending", func(a *agent) proto.Message {
			return &pb.GetApprovalRequest{ApprovalId: field(a.own("hold", func() string { return a.do(heldIssue()) }), "approval_id")}
		}),
		quick("withdraw_approval", "withdrawn", func(a *agent) proto.Message {
			return &pb.WithdrawApprovalRequest{ApprovalId: field(a.do(heldIssue()), "approval_id")}
		}),
		quick("save_instruction", "body_sha256", func(*agent) proto.Message { return newInstruction() }),
		quick("get_instruction", issueEnd, func(a *agent) proto.Message { return &pb.GetInstructionRequest{Id: a.own("released", a.released)} }),
		quick("submit_result", "body_sha256", func(a *agent) proto.Message { return &pb.SubmitResultRequest{Id: a.released(), Body: issueBody} }),
		quick("get_result", issueEnd, func(a *agent) proto.Message { return &pb.GetResultRequest{Id: a.own("accepted", a.accepted)} }),
	}
}
