# Stands in for a coding agent in tutorial.md, for readers who have no account.
# lanelog runs it in the task's worktree, with the brief on stdin. It knows the tutorial's two requests.
case $(cat) in
*"Add a test"*)
    cat > isnil_test.go <<'GO'
package uuid

import "testing"

func TestIsNil(t *testing.T) {
	if !Nil.IsNil() || New().IsNil() {
		t.Error("only the nil UUID is nil")
	}
}
GO
    echo "Added a test of IsNil."
    ;;
*)
    cat > isnil.go <<'GO'
package uuid

// IsNil reports whether uuid is the nil UUID.
func (uuid UUID) IsNil() bool {
	return uuid == Nil
}
GO
    echo "Added IsNil."
    ;;
esac
