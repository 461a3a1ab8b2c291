// Checks for the C++ consumers. A failed one ends the program.
#pragma once

#include <cellfold.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(...) ((__VA_ARGS__) ? (void)0 : (std::printf("line %d: %s\n", __LINE__, #__VA_ARGS__), std::exit(1)))
#define CHECK_THROWS(code, words, ...) CHECK(throws(CELLFOLD_ERROR_##code, words, [&] { __VA_ARGS__; }))

template <class Call>
static bool throws(cellfold_status status, const char *words, Call call) {
    try {
        call();
    } catch (const cellfold::error &error) {
        if (error.status() == status && std::strstr(error.what(), words)) return true;
        std::puts(error.what());
    }
    return false;
}
