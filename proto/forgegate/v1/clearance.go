package forgegatev1

// Permits says what a clearance lets its caller do, in the words of the console, the commands and the audit log.
func (c *Clearance) Permits() string {
	switch c.GetKind() {
	case "branch":
		return "write to the branch " + c.GetSubject()
	case "auto_merge":
		return "write to the branch " + c.GetSubject() + " although its pull request will merge by itself"
	case "invitation":
		return "add commits to the branch " + c.GetSubject()
	case "flow":
		return "write to this repository after reading the private " + c.GetSubject()
	}
	return c.GetKind() + " " + c.GetSubject()
}
