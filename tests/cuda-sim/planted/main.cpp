// Runs the case that the first argument names, with its fault if there is a second.

#include <unistd.h>

#include "host.hpp"

int main(int count, char** arguments) {
    require(count > 1 && cases.contains(arguments[1]), "no such case");
    // A hang should fail its test, not stall the suite.
    alarm(60);
    cases[arguments[1]](count > 2);
}
