// What both shims share: a design that runs one clock with one evaluation.
#include "top.cc"

struct Clocked : cxxrtl_design::p_top {
  // Afterwards the outputs show what they were just before the edge, as a handshake needs.
  void tick() {
    p_clk.data[0] = 1;
    prev_p_clk.data[0] = 0;
    // False only if some logic needs a second pass, which would make this shortcut wrong.
    if (!eval()) std::abort();
    commit();
  }
};

extern "C" Clocked *create() { return new Clocked; }
extern "C" void destroy(Clocked *top) { delete top; }
