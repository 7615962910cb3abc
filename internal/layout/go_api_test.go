package layout_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/frozen"
)

func TestGoAPIOnlyGrows(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the list is that of Linux")
	}
	var public []string
	for path, files := range list(t, "GoFiles") {
		if len(files) > 0 && !strings.Contains(path, "/internal/") && !within(path, "./cmd") {
			public = append(public, module+path[2:])
		}
	}
	compiled := goList(t, append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...)
	load := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled["./"+strings.TrimPrefix(path, module)][0])
	})
	api := goAPI{seen: map[*types.TypeName]bool{}}
	for _, path := range public {
		p, err := load.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() {
				api.object(object)
			}
		}
	}
	frozen.Hold(t, "testdata/go.golden", api.lines)
}

// goAPI lists all that another module can use. That includes the fields and methods of an
// internal type, once an exported name leads to it.
type goAPI struct {
	lines []string
	seen  map[*types.TypeName]bool
}

func (a *goAPI) add(of types.Object, format string, args ...any) {
	a.lines = append(a.lines, strings.TrimPrefix(of.Pkg().Path(), module)+": "+fmt.Sprintf(format, args...))
}

func (a *goAPI) object(object types.Object) {
	switch o := object.(type) {
	case *types.Const:
		a.add(o, "const %s %s = %s", o.Name(), a.spell(o.Type()), o.Val().ExactString())
	case *types.Var:
		a.add(o, "var %s %s", o.Name(), a.spell(o.Type()))
	case *types.Func:
		a.add(o, "func %s%s", o.Name(), a.signature(o.Signature()))
	case *types.TypeName:
		if o.IsAlias() {
			a.add(o, "type %s = %s", o.Name(), a.spell(types.Unalias(o.Type())))
		} else {
			a.named(o)
		}
	}
}

func (a *goAPI) named(o *types.TypeName) {
	if o.Pkg() == nil || !strings.HasPrefix(o.Pkg().Path(), module) || a.seen[o] {
		return
	}
	a.seen[o] = true
	if structure, ok := o.Type().Underlying().(*types.Struct); ok {
		a.add(o, "type %s struct", o.Name())
		a.fields(o, structure)
	} else {
		// An interface stands on one line, since a new method breaks what implements it.
		a.add(o, "type %s %s", o.Name(), a.spell(o.Type().Underlying()))
	}
	ofValue := types.NewMethodSet(o.Type())
	for method := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
		if f := method.Obj().(*types.Func); f.Exported() {
			receiver := o.Name()
			if ofValue.Lookup(f.Pkg(), f.Name()) == nil {
				receiver = "*" + receiver
			}
			a.add(o, "method (%s) %s%s", receiver, f.Name(), a.signature(f.Signature()))
		}
	}
}

func (a *goAPI) fields(o *types.TypeName, structure *types.Struct) {
	for i := range structure.NumFields() {
		field := structure.Field(i)
		if field.Exported() {
			name, _, _ := strings.Cut(reflect.StructTag(structure.Tag(i)).Get("json"), ",")
			a.add(o, "field %s.%s %s", o.Name(), field.Name(), strings.TrimSuffix(a.spell(field.Type())+" json:"+name, " json:"))
		} else if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			a.fields(o, inner)
		}
	}
}

// signature leaves out the names of parameters, on which no caller depends.
func (a *goAPI) signature(s *types.Signature) string {
	parameters, results := a.each(s.Params()), a.each(s.Results())
	if last := len(parameters) - 1; s.Variadic() {
		parameters[last] = "..." + parameters[last][len("[]"):]
	}
	return strings.TrimSuffix("("+strings.Join(parameters, ", ")+") ("+strings.Join(results, ", ")+")", " ()")
}

func (a *goAPI) each(tuple *types.Tuple) (spelt []string) {
	for v := range tuple.Variables() {
		spelt = append(spelt, a.spell(v.Type()))
	}
	return spelt
}

// spell writes a type, and lists each type of ours that it names.
func (a *goAPI) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		a.named(t.Obj())
		for argument := range t.TypeArgs().Types() {
			a.spell(argument)
		}
	case *types.Signature:
		return "func" + a.signature(t)
	case *types.Interface:
		var methods []string
		for method := range t.Methods() {
			methods = append(methods, method.Name()+a.signature(method.Signature()))
		}
		return "interface{" + strings.Join(slices.Sorted(slices.Values(methods)), "; ") + "}"
	case *types.Struct:
		for field := range t.Fields() {
			a.spell(field.Type())
		}
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case interface{ Elem() types.Type }:
		a.spell(t.Elem())
	}
	return types.TypeString(types.Unalias(t), (*types.Package).Name)
}
