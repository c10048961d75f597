#!/bin/sh
# Stands in for a coding agent in tutorial.md, for readers who have no account.
# lanelog runs it in the task's worktree, with the brief on stdin. It knows the tutorial's two requests.
case $(cat) in
*"runnable example"*)
    cat > isnil_test.go <<'GO'
package uuid

import "fmt"

func ExampleUUID_IsNil() {
	fmt.Println(Nil.IsNil(), New().IsNil())
	// Output: true false
}
GO
    echo "Added an example of IsNil."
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
