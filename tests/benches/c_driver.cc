// The exported C driver against the exported Wishbone block, compiled with CXXRTL.
#include "top.cc"

static cxxrtl_design::p_one top;

static uint32_t transfer(bool write, uint32_t index, uint32_t value) {
  top.p_wb__we.set(write), top.p_wb__adr.set(index), top.p_wb__dat__w.set(value);
  top.p_wb__cyc.set(true), top.p_wb__stb.set(true);
  for (bool ack = false; !ack;) {
    top.p_clk.set(false), top.step();
    ack = top.p_wb__ack.get<bool>(), value = top.p_wb__dat__r.get<uint32_t>();
    top.p_clk.set(true), top.step();
  }
  return value;
}

#define ONE_READ(device, index) transfer(false, index, 0)
#define ONE_WRITE(device, index, value) transfer(true, index, value)
#include "one.c"

int main() {
  static one_weight table[ONE_WEIGHTS], first[ONE_WEIGHTS];
  assert(one_probe(nullptr));
  one_snapshot(nullptr, first);
  one_set_rate(nullptr, 0x1d);
  uint64_t saturations = 0;
  for (int n = 0; n < 900; n++) {
    const int32_t x[] = {n * 37 % 4000 - 2000, one_encode_input(1, n % 13 / 10.0)};
    const int32_t y[] = {one_encode_target(0, n % 7 * 0.3), one_encode_error(1, 9.0)};
    int32_t got[ONE_OUTPUTS], wanted[ONE_OUTPUTS];
    one_freeze(nullptr, n > 800);
    const int op = n / 100 == 4 ? ONE_CORRECT : n % 3;
    one_step(nullptr, op, x, y, got);
    saturations += one_model_step(n > 800 ? ONE_PREDICT : op, 0x1d, x, y, wanted);
    assert(!memcmp(got, wanted, sizeof got));
  }
  assert(saturations && one_counter(nullptr, ONE_REG_SATURATIONS) == saturations);
  one_snapshot(nullptr, table);
  assert(!memcmp(table, one_weights, sizeof table));
  one_clear(nullptr), one_snapshot(nullptr, table);
  assert(std::count(table, table + ONE_WEIGHTS, 0) == ONE_WEIGHTS);
  one_restore(nullptr, first), one_snapshot(nullptr, table);
  assert(!memcmp(table, first, sizeof table));
}
