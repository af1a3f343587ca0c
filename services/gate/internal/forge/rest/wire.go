package rest

import (
	"time"

	pb "forgegate/proto/forgegate/v1"
)

// These are the forges' JSON objects, with only the fields that the gate reads.
// A field that one forge lacks stays empty there.

// User is an account, as other objects refer to it.
type User struct {
	Login string `json:"login"`
}

// Logins returns the login of each user.
func Logins(users []User) []string {
	return Map(users, func(u *User) string { return u.Login })
}

// Text has the fields of anything that a user wrote: an issue, a comment, a review or a release.
type Text struct {
	ID      int64     `json:"id"`
	User    User      `json:"user"`
	Body    string    `json:"body"`
	URL     string    `json:"html_url"`
	Created time.Time `json:"created_at"`
	Updated time.Time `json:"updated_at"`
	// Assets are Forgejo's.
	Assets []Asset `json:"assets"`
	// Association is GitHub's.
	Association string `json:"author_association"`
	// OriginalAuthor is set on Forgejo if the text was imported from another site.
	OriginalAuthor string `json:"original_author"`
	// Trusted is set by Dialect.Vet.
	Trusted bool `json:"-"`
}

// Asset is an attachment.
type Asset struct {
	Name string `json:"name"`
	URL  string `json:"browser_download_url"`
}

func (t *Text) text() *Text { return t }

// Repository is a repository.
type Repository struct {
	FullName      string `json:"full_name"`
	Description   string `json:"description"`
	DefaultBranch string `json:"default_branch"`
	Private       bool   `json:"private"`
	Archived      bool   `json:"archived"`
	// HasPulls is false if pull requests are switched off.
	HasPulls *bool `json:"has_pull_requests"`
	// Internal is Forgejo's, and Visibility GitHub's.
	Internal   bool   `json:"internal"`
	Visibility string `json:"visibility"`
	Owner      struct {
		// Visibility is Forgejo's. Outsiders see nothing of an owner that is "limited" or "private".
		Visibility string `json:"visibility"`
	} `json:"owner"`
	Permissions *struct {
		Push bool `json:"push"`
	} `json:"permissions"`
}

func (r *Repository) proto() *pb.Repo {
	return &pb.Repo{
		Name: r.FullName, Description: r.Description, DefaultBranch: r.DefaultBranch, Archived: r.Archived,
		ReadOnly: r.Permissions != nil && !r.Permissions.Push,
		Private: r.Private || r.Internal || r.Visibility == "internal" ||
			r.Owner.Visibility == "private" || r.Owner.Visibility == "limited",
	}
}

// Label is a label of a repository or an organisation.
type Label struct {
	ID          int64  `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Exclusive   bool   `json:"exclusive"`
}

func (l *Label) name() string { return l.Name }

// Proto converts the label.
func (l *Label) Proto() *pb.Label {
	return &pb.Label{Id: l.ID, Name: l.Name, Description: l.Description, Exclusive: l.Exclusive}
}

type milestone struct {
	ID     int64  `json:"id"`
	Number int64  `json:"number"`
	Title  string `json:"title"`
}

// Issue is an issue, or a pull request as the issues API shows it.
type Issue struct {
	Text
	Number      int32     `json:"number"`
	Title       string    `json:"title"`
	State       string    `json:"state"`
	StateReason string    `json:"state_reason"`
	Labels      []Label   `json:"labels"`
	Assignees   []User    `json:"assignees"`
	Milestone   milestone `json:"milestone"`
	Comments    int32     `json:"comments"`
	PullRequest *struct{} `json:"pull_request"`
}

type comment struct {
	Text
	IssueURL string `json:"issue_url"`
	// PullURL takes the place of IssueURL on Forgejo's pull requests.
	PullURL string `json:"pull_request_url"`
}

// Pull is a pull request.
type Pull struct {
	Issue
	NodeID         string     `json:"node_id"`
	Head           pullSide   `json:"head"`
	Base           pullSide   `json:"base"`
	Draft          bool       `json:"draft"`
	MergedAt       *time.Time `json:"merged_at"`
	MergeCommit    string     `json:"merge_commit_sha"`
	Mergeable      *bool      `json:"mergeable"`
	MergeableState string     `json:"mergeable_state"`
	AutoMerge      *struct{}  `json:"auto_merge"`
	Reviewers      []User     `json:"requested_reviewers"`
}

type pullSide struct {
	Ref   string `json:"ref"`
	Label string `json:"label"`
	SHA   string `json:"sha"`
	Repo  struct {
		ID    int64 `json:"id"`
		Owner User  `json:"owner"`
	} `json:"repo"`
}

type changedFile struct {
	Name      string `json:"filename"`
	OldName   string `json:"previous_filename"`
	Status    string `json:"status"`
	Additions int32  `json:"additions"`
	Deletions int32  `json:"deletions"`
}

// Review is a review of a pull request.
type Review struct {
	Text
	State     string    `json:"state"`
	Commit    string    `json:"commit_id"`
	Submitted time.Time `json:"submitted_at"`
	// The rest are Forgejo's. Official is set on an account's last review, if it counts for merging.
	Official     bool `json:"official"`
	Dismissed    bool `json:"dismissed"`
	CommentCount int  `json:"comments_count"`
}

// LineComment is a comment on a line of a pull request's diff.
type LineComment struct {
	Text
	Path   string `json:"path"`
	Commit string `json:"commit_id"`
	// GitHub's. Line is empty once that line has changed, and the original ones are those of OriginalCommit.
	Line              int32  `json:"line"`
	StartLine         int32  `json:"start_line"`
	Side              string `json:"side"`
	StartSide         string `json:"start_side"`
	OriginalLine      int32  `json:"original_line"`
	OriginalStartLine int32  `json:"original_start_line"`
	OriginalCommit    string `json:"original_commit_id"`
	InReplyTo         int64  `json:"in_reply_to_id"`
	// Forgejo's. There the positions are the first line in the new file or, failing that, in the old one.
	Position    int32  `json:"position"`
	OldPosition int32  `json:"original_position"`
	ExtraLines  int32  `json:"extra_lines_count"`
	Hunk        string `json:"diff_hunk"`
	Resolver    *User  `json:"resolver"`
}

type commitStatus struct {
	Context     string `json:"context"`
	Description string `json:"description"`
	URL         string `json:"target_url"`
	// GitHub says state, and Forgejo status.
	State  string `json:"state"`
	Status string `json:"status"`
}

type combinedStatus struct {
	Statuses []commitStatus `json:"statuses"`
}

func (c combinedStatus) List() []commitStatus { return c.Statuses }

// object is a JSON object to send.
type object = map[string]any
