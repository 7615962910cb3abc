package review

import "path"

// Where a sandbox sees its evidence.
const (
	PacketDir = "/packet"
	TreeDir   = PacketDir + "/tree"
	// ContextDir holds what is given beside the packet, outside its digest.
	ContextDir = "/context"
)

// EarlierFindingsFile is the file in ContextDir with the findings of the
// lineage's last revise or reject.
const EarlierFindingsFile = "earlier-findings.json"

// TestResultFile is the file in ContextDir with the outcome and the output of the
// candidate's tests.
const TestResultFile = "test-result.txt"

// ResolvePath returns the clean, absolute path that a tool's path argument
// means. The gate judges this path and the tool opens it, so they cannot differ.
func ResolvePath(argument string) string {
	if path.IsAbs(argument) {
		return path.Clean(argument)
	}
	return path.Join(TreeDir, argument)
}
