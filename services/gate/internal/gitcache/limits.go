package gitcache

import "time"

// Limits. Past each comes a refusal that names it.
const (
	// MinGitVersion brought `git merge-tree --write-tree`.
	MinGitVersion = "2.38"
	// DefaultMaxBytes is the disk space past which repositories are evicted.
	DefaultMaxBytes = 20 << 30
	// MaxRefs is the number of a repository's branches and tags.
	MaxRefs = 200_000

	// MaxPackBytes is the size of a push as it is sent.
	MaxPackBytes = 1 << 30
	// MaxPackObjects is the number of objects in a push.
	MaxPackObjects = 500_000
	// MaxUnpackedBytes limits a push's objects, and also the files and folders that a change touches.
	MaxUnpackedBytes = 4 << 30
	// MaxFileBytes is the size of one pushed file.
	MaxFileBytes = 256 << 20
	// MaxCommits is the number of new commits in a change.
	MaxCommits = 2000
	// MaxCommitBytes is the size of one commit's message and headers.
	MaxCommitBytes = 1 << 20
	// MaxMessagesBytes is the same for all the commits of a change.
	MaxMessagesBytes = 16 << 20
	// MaxChangedFiles is the number of changed paths, over all the commits of a change.
	MaxChangedFiles = 100_000
	// MaxPathsBytes is the length of those paths together.
	MaxPathsBytes = 16 << 20

	// MaxReadBytes is the size of a file that is read or edited, and of a folder's listing.
	MaxReadBytes = 32 << 20
	// MaxBuiltBytes is the size of all the files that one call of commit_files writes.
	MaxBuiltBytes = 128 << 20
	// MaxHeldPackBytes is the size of a push that can wait for approval.
	MaxHeldPackBytes = 32 << 20
	// MaxReviewBytes is the size of the diff that an approver is shown.
	MaxReviewBytes = 8 << 20

	// MaxHeldBytes is the memory for the files and folders that one call holds at once.
	MaxHeldBytes = 384 << 20
	// MaxGitBytes is the memory in which git must read, search, compare or merge files.
	MaxGitBytes = 576 << 20
	// MaxUploadBytes is the disk space of unfinished pushes and fetch requests.
	MaxUploadBytes = 8 << 30
	// MaxUploadBytesOfOne is one caller's part of that.
	MaxUploadBytesOfOne = 2 << 30
	// MaxFetches is how many fetches from forges run at once.
	MaxFetches = 16

	// PageBytes is the usual size of an answer.
	PageBytes = 32_000
	// MaxSearchTime is how long a search may run.
	MaxSearchTime = 20 * time.Second
	// MaxFetchWait is how long a call waits for a fetch, which then goes on without it.
	MaxFetchWait = 20 * time.Second
)
