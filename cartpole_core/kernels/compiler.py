"""Compiling a kernel and all that it calls as one piece.

Numba optimises every function, makes machine code and a Python wrapper for it, and does the first two again inside
each of its callers. Here a kernel that another one calls is only translated, and is optimised as part of the kernel
that Python called, which halves the time. Numba has no public hook for this; these classes hold from 0.62 to 0.68.
"""

from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numba.core import codegen, compiler
from numba.core.registry import CPUDispatcher
from numba.core.types.misc import unliteral

from cartpole_core.kernels.cache import KernelCache
from cartpole_core.kernels.primitives import BORROWED_GENERATOR
from cartpole_core.program import on_a_roomy_stack

# They look for closures and whole-array expressions, which a kernel that allocates nothing has none of.
_IDLE_PASSES = ("InlineClosureLikes", "NopythonRewrites")


class _WholeLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """A few cheap passes, which shrink a function several times before it is copied into its callers."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_simplify_cfg_pass()
        passes.add_sroa_pass()
        passes.add_jump_threading_pass()  # Combining instructions here too would stop `range` loops vectorising.
        passes.run(module, self._codegen._pass_builder())

    def _link_callees(self, module: Any) -> Any:
        """All that it calls, however deep, and each once. Callers come first, since only what is called is taken in."""
        modules: dict[Any, Any] = {}

        def visit(callees: list[Any]) -> None:
            for library in callees:
                if library not in modules:
                    visit(library._linking_libraries if isinstance(library, _PartLibrary) else [])
                    modules[library] = codegen.JITCodeLibrary._get_module_for_linking(library)

        visit(self._linking_libraries)
        for each in reversed(modules.values()):
            module.link_in(each, preserve=True)
        return module

    def finalize(self) -> None:
        self._link_callees(self._final_module)
        self._linking_libraries.clear()
        super().finalize()

    def _optimize_final_module(self) -> None:
        """One run of the optimiser, where Numba makes two. Level 3 takes longer, and its code is no quicker."""
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal  # so that unused arguments can be dropped
        passes, builder = self._codegen._module_pass_manager(opt=2)
        passes.run(self._final_module, builder)


class _PartLibrary(_WholeLibrary):
    def add_ir_module(self, module: Any) -> None:
        """A kernel stays a call, unless it asks to be inlined."""
        for function in module.functions:
            if not function.is_declaration and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """For a caller that is no kernel."""
        return self._link_callees(super()._get_module_for_linking().clone())


class _Flags(compiler.Flags):  # type: ignore[misc]
    """Numba's own work out every option's value at each look-up of a function, which is a tenth of compiling."""

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Flags) and self._values == other._values


def _pipeline(library_class: type) -> type:
    class Pipeline(compiler.Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            self.state.library = library_class(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            self.state.flags = _Flags(self.state.flags)
            self.state.flags.no_compile = self.state.flags.no_cpython_wrapper = library_class is _PartLibrary
            return super().compile_extra(function)

        def define_pipelines(self) -> list[Any]:
            [manager] = super().define_pipelines()
            manager.passes = [each for each in manager.passes if each[0].__name__ not in _IDLE_PASSES]
            manager.finalize()
            return [manager]

    return Pipeline


class _Part(CPUDispatcher):  # type: ignore[misc]
    """A kernel as other kernels see it."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=_pipeline(_PartLibrary))

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Numba would translate it again for each constant that is passed."""
        return super().get_call_template(tuple(map(unliteral, arguments)), keywords)

    def add_overload(self, compiled: Any) -> None:
        """Having no machine code, it is looked up by its description."""
        self.targetctx.insert_user_function(compiled.fndesc, compiled.fndesc, [compiled.library])
        self.overloads[tuple(compiled.signature.args)] = compiled._replace(entry_point=compiled.fndesc)


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """A kernel as Python calls it."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=_pipeline(_WholeLibrary))
        self._cache = KernelCache(function)  # where `cache=True` would put Numba's own
        self._part = _Part(function, options)

    def compile(self, signature: Any) -> Any:
        return on_a_roomy_stack(super().compile, signature)

    def typeof_pyval(self, value: Any) -> Any:
        return BORROWED_GENERATOR if isinstance(value, np.random.Generator) else super().typeof_pyval(value)

    @property
    def _numba_type_(self) -> Any:
        return self._part._numba_type_
