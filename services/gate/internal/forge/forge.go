// Package forge defines what the gate needs from a forge's API. The packages github and
// forgejo implement it. File contents do not pass through here: they go through git.
package forge

import (
	"context"
	"net/http"
	"time"

	pb "forgegate/proto/forgegate/v1"
)

// Config names a forge and the gate's own credential for it.
type Config struct {
	// Name is what callers put before "owner/name" when there are several forges.
	Name string
	// Kind is "forgejo" (Gitea too) or "github".
	Kind string
	// URL is Forgejo's web address, or GitHub's API address.
	URL   string
	Token Credential
	// AppID and AppKey (PEM) make the gate a GitHub App, in place of Token.
	AppID  int64
	AppKey Credential
	// CAFile holds certificate authorities to trust beside the system's.
	CAFile string
}

// Credential is a secret, such as a forge token. It prints as a mask.
type Credential string

func (Credential) String() string { return "[hidden]" }

// GoString masks %#v.
func (c Credential) GoString() string { return c.String() }

// MarshalText masks JSON and structured logs.
func (c Credential) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// Repo is a repository and the credential with which to reach it.
type Repo struct {
	Owner, Name string
	// As is a person's own token. Empty means the gate's credential.
	As Credential
}

func (r Repo) String() string { return r.Owner + "/" + r.Name }

// Account is a user of a forge. A login can pass to another user; an ID cannot.
type Account struct {
	ID    int64  `json:"id"`
	Login string `json:"login"`
}

// IssueFilter narrows a list of issues. Empty fields match everything.
type IssueFilter struct {
	Query, Assignee, Author, Mentions string
	Milestone                         *pb.Milestone
	// State is "open", "closed" or "all".
	State string
	// Labels must exist in the repository. An issue matches if it has them all.
	Labels []*pb.Label
	Since  time.Time
}

// PullFilter narrows a list of pull requests. Empty fields match everything.
type PullFilter struct {
	// State is "open", which is the default, "closed" or "all".
	State string
	// Head is "owner:branch" for a fork.
	Head, Base, Author string
}

// Sides of a diff, for threads and inline comments.
const (
	OldSide = "old"
	NewSide = "new"
)

// CheckQuery asks for the checks of a commit.
type CheckQuery struct {
	Commit string
	// Pull is the number of a pull request with that head, if one is known.
	Pull int32
	// Detail names the check that also gets its annotations and an excerpt of its log.
	Detail string
}

// Remote is how git reaches a repository.
type Remote struct {
	URL string
	// Authorization is the value of that header.
	Authorization Credential
	CAFile        string
}

// Forge is a back end. Its errors are a *MovedError or wrap a *fault.Error. Texts
// come back exactly as stored, and with Untrusted set.
type Forge interface {
	Reader
	Writer
	Finder
	// Account returns the user to whom a credential belongs.
	Account(ctx context.Context, as Credential) (Account, error)
	// Memberships returns that user's organisations and teams, as "org" and "org/team" in lower case.
	Memberships(ctx context.Context, as Credential) ([]string, error)
	// Address returns the e-mail address by which the forge credits a commit to the account that reaches r, or "" if it does not tell.
	Address(ctx context.Context, r Repo) (string, error)
	// Remote returns the repository's git address and credential.
	Remote(ctx context.Context, r Repo) (Remote, error)
	// WebURL is the forge's address in a browser, without a trailing slash.
	WebURL() string
	// HTTPClient reaches the forge outside its API, with its certificate authorities and no redirects.
	HTTPClient(timeout time.Duration) *http.Client
	// Diagnose checks the address and the gate's credential, and what it can do in r, if that has a name. It changes nothing.
	Diagnose(ctx context.Context, r Repo) []*pb.Finding
}

// Reader looks things up.
type Reader interface {
	// Repos lists what the credential can see, with names as "owner/name".
	Repos(ctx context.Context, as Credential, page int) (Page[*pb.Repo], error)
	Repo(ctx context.Context, r Repo) (*pb.Repo, error)
	// Labels returns all labels, including the organisation's.
	Labels(ctx context.Context, r Repo) ([]*pb.Label, error)
	// Milestones returns those in a state: "open" or "all".
	Milestones(ctx context.Context, r Repo, state string) ([]*pb.Milestone, error)
	// Assignees returns the logins of all users who can be assigned.
	Assignees(ctx context.Context, r Repo) ([]string, error)
	// Writes reports whether a user is known to have write access to the code. It is stricter than Untrusted, and never cached.
	Writes(ctx context.Context, r Repo, login string) (bool, error)
	// Issues are newest first, with bodies and without pull requests.
	Issues(ctx context.Context, r Repo, filter IssueFilter, page int) (Page[*pb.Issue], error)
	// Issue also finds a pull request by its number.
	Issue(ctx context.Context, r Repo, number int32) (*pb.Issue, error)
	Comments(ctx context.Context, r Repo, number int32, page int) (Page[*pb.Comment], error)
	// Comment also returns the number of its issue. One in another repository is not found.
	Comment(ctx context.Context, r Repo, id int64) (*pb.Comment, int32, error)
	// Protected reports whether the forge restricts pushes to the branch, or would once it exists.
	Protected(ctx context.Context, r Repo, branch string, exists bool) (bool, error)
	// AutoMerges reports whether a pull request from the branch will merge by itself, now or once it is reopened.
	AutoMerges(ctx context.Context, r Repo, branch string) (bool, error)
	// WillMerge reports whether a merge of the pull request is scheduled, even if it is closed or a draft.
	WillMerge(ctx context.Context, r Repo, number int32) (bool, error)
	// BlocksMerge reports whether a scheduled merge waits for an issue or a pull request to be closed.
	BlocksMerge(ctx context.Context, r Repo, number int32) (bool, error)
	// Pulls are newest first. The open ones from one head are all on the first page.
	Pulls(ctx context.Context, r Repo, filter PullFilter, page int) (Page[*pb.PullRequest], error)
	// Pull has the branch's own head and the reviews that are still awaited. ConflictsUnknown leaves that question to git.
	Pull(ctx context.Context, r Repo, number int32) (*pb.PullRequest, error)
	PullFiles(ctx context.Context, r Repo, number int32, page int) (Page[*pb.ChangedFile], error)
	// Discussion returns all submitted reviews, oldest first, and all unresolved threads. A thread's
	// lines are those of its commit, if it names one, and may have moved since.
	Discussion(ctx context.Context, r Repo, number int32) ([]*pb.Review, []*pb.Thread, error)
	// Checks returns the latest state of each check and status of a commit.
	Checks(ctx context.Context, r Repo, query CheckQuery) ([]*pb.Check, error)
	// FailedRuns returns the runs of the forge's own CI that a commit has started on a branch, and that have failed.
	// With the name of a check, it returns only that job. It fails if the forge's API cannot start them again.
	FailedRuns(ctx context.Context, r Repo, branch, commit, check string) ([]*pb.FailedRun, error)
}

// Writer performs plans. A result has the number, link, comment id and real labels,
// and a warning for each part that the forge lacks or dropped. An error means that
// nothing changed, unless it wraps fault.ErrAnswerLost: once the first of several
// requests has landed, a later one's failure is a warning. A reply in a thread has no
// comment id, because it cannot be edited.
type Writer interface {
	CreateIssue(ctx context.Context, r Repo, issue *pb.NewIssue) (*pb.WriteResult, error)
	EditIssue(ctx context.Context, r Repo, edit *pb.IssueEdit) (*pb.WriteResult, error)
	AddComment(ctx context.Context, r Repo, comment *pb.NewComment) (*pb.WriteResult, error)
	EditComment(ctx context.Context, r Repo, edit *pb.CommentEdit) (*pb.WriteResult, error)
	// CreatePull fails with codes.AlreadyExists if one is open for that head and base.
	CreatePull(ctx context.Context, r Repo, pull *pb.NewPullRequest) (*pb.WriteResult, error)
	Review(ctx context.Context, r Repo, review *pb.NewReview) (*pb.WriteResult, error)
	// Merge never uses an administrator's override.
	Merge(ctx context.Context, r Repo, merge *pb.Merge) (*pb.WriteResult, error)
	CreateRelease(ctx context.Context, r Repo, release *pb.NewRelease) (*pb.WriteResult, error)
	SetStatus(ctx context.Context, r Repo, status *pb.NewStatus) (*pb.WriteResult, error)
	Rerun(ctx context.Context, r Repo, rerun *pb.Rerun) (*pb.WriteResult, error)
}

// Marker identifies the object that one write created.
type Marker struct {
	// Text is unique to the write, and is part of the object's body. It must not be empty.
	Text string
	// Since is when the write began, by the gate's clock.
	Since time.Time
}

// Finder looks up what a write created, to reconcile a write whose answer was lost.
// Each method returns the write's result, or nil if the object is not there.
type Finder interface {
	FindIssue(ctx context.Context, r Repo, issue *pb.NewIssue, m Marker) (*pb.WriteResult, error)
	FindPull(ctx context.Context, r Repo, pull *pb.NewPullRequest, m Marker) (*pb.WriteResult, error)
	FindComment(ctx context.Context, r Repo, comment *pb.NewComment, m Marker) (*pb.WriteResult, error)
	FindReview(ctx context.Context, r Repo, review *pb.NewReview, m Marker) (*pb.WriteResult, error)
	FindRelease(ctx context.Context, r Repo, release *pb.NewRelease, m Marker) (*pb.WriteResult, error)
}

type traceKey struct{}

// WithTrace makes requests under the context carry id as X-Request-Id.
func WithTrace(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, traceKey{}, id)
}

// Trace returns the id set by WithTrace.
func Trace(ctx context.Context) string {
	id, _ := ctx.Value(traceKey{}).(string)
	return id
}
