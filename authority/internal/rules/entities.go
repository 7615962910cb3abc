package rules

import (
	"cmp"
	"fmt"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/sequester/sequester/internal/actor"
)

// The types of a request's entities.
const (
	principalType cedar.EntityType = "Actor"
	actionType    cedar.EntityType = "Action"
	resourceType  cedar.EntityType = "Name"
)

// checkEntities finds a name that no call has. Cedar would never match it, and so let
// through what the owner meant to forbid.
func checkEntities(rule *cedar.Policy) (err error) {
	tree := rule.AST()
	for _, condition := range tree.Conditions {
		ast.Inspect(ast.NewNode(condition.Body), func(node ast.IsNode) bool {
			if value, ok := node.(ast.NodeValue); ok {
				if entity, ok := value.Value.(cedar.EntityUID); ok {
					err = cmp.Or(err, checkEntity(entity))
				}
			}
			return true
		})
	}
	return cmp.Or(checkHead(tree.Principal, principalType), checkHead(tree.Action, actionType), checkHead(tree.Resource, resourceType), err)
}

func checkHead(head ast.IsScopeNode, want cedar.EntityType) (err error) {
	var named []cedar.EntityUID
	switch h := head.(type) {
	case ast.ScopeTypeEq:
		named = append(named, h.Entity)
	case ast.ScopeTypeIn:
		named = append(named, h.Entity)
	case ast.ScopeTypeInSet:
		named = h.Entities
	case ast.ScopeTypeIs:
		err = checkType(h.Type, want)
	case ast.ScopeTypeIsIn:
		named, err = append(named, h.Entity), checkType(h.Type, want)
	}
	for _, entity := range named {
		err = cmp.Or(err, checkType(entity.Type, want), checkEntity(entity))
	}
	return err
}

func checkType(given, want cedar.EntityType) error {
	if given != want {
		return fmt.Errorf("%s never matches there; the type is %s", given, want)
	}
	return nil
}

func checkEntity(entity cedar.EntityUID) error {
	id := string(entity.ID)
	var cure string
	switch entity.Type {
	case principalType:
		if name, err := actor.ParseName(id); err != nil || name != id {
			cure = "write an actor's name, in lower case"
		}
	case actionType:
		if id == "" || actor.Scope(id+":").Area() != actor.Area(id) {
			cure = "an action is tool, memory:read, memory:write, spend or model"
		}
	case resourceType:
		switch scope, err := actor.Tool.Of(id); {
		case err != nil || scope != actor.Scope(string(actor.Tool)+":"+id) || actor.Scope(id).Area() != "":
			cure = "write the part of a scope after its area, in lower case; for a pattern, use context.scope with like"
		case scope.NamesOwnTools():
			cure = `Sequester's own tools are judged by what they do, such as Action::"memory:write"`
		}
	default:
		cure = "the types are Actor, Action and Name"
	}
	if cure != "" {
		return fmt.Errorf("%s never matches; %s", entity, cure)
	}
	return nil
}
