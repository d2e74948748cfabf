// Describes a kernel's C++ signature to the driver, and calls the kernel with untyped arguments.
#pragma once

#include <type_traits>
#include <utility>

#include "runtime.hpp"

#define ENTRY_POINT(name, threads) \
    static const bool name##_is_registered = ::sim::describe<name>(#name, threads, name);

namespace sim {

// C++ cannot list a struct's fields, but it can initialise them all. A probe makes every pointer
// this value and every other field zero, which shows where the pointers are.
constexpr size_t POINTER_MARK = 0x5157a11ed0c0ffee;

struct Probe {
    template <class Field> requires std::is_scalar_v<Field> operator Field() const {
        if constexpr (std::is_pointer_v<Field>) return reinterpret_cast<Field>(POINTER_MARK);
        else return Field{};
    }
};

template <class Type, class... Probes> Type with_marked_pointers(Probes... probes) {
    if constexpr (requires { Type{probes..., Probe{}}; }) {
        return with_marked_pointers<Type>(probes..., Probe{});
    } else {
        return Type{probes...};
    }
}

template <class Type> bool is_pointer_at(size_t offset) {
    static const Type marked = with_marked_pointers<Type>();
    auto bytes = reinterpret_cast<const char*>(&marked);
    return __builtin_memcmp(bytes + offset, &POINTER_MARK, sizeof POINTER_MARK) == 0;
}

template <class Type> constexpr Parameter parameter() {
    char kind = std::is_class_v<Type> ? 's' : std::is_floating_point_v<Type> ? 'f' : 'i';
    return {sizeof(Type), alignof(Type), kind, is_pointer_at<Type>};
}

template <auto kernel, class... Types> void call(const void* const* arguments) {
    [&]<size_t... I>(std::index_sequence<I...>) {
        kernel(*static_cast<const Types*>(arguments[I])...);
    }(std::index_sequence_for<Types...>{});
}

template <auto kernel, class... Types>
bool describe(const char* name, size_t max_threads, void (*)(Types...)) {
    // The spare element allows for a kernel without parameters.
    static constexpr Parameter parameters[] = {parameter<Types>()..., {}};
    return register_entry_point(
        {name, max_threads, parameters, sizeof...(Types), call<kernel, Types...>});
}

}  // namespace sim
