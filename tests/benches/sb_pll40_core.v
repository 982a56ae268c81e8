// The iCE40 PLL with simple feedback: out = in * (DIVF + 1) / ((DIVR + 1) * 2^DIVQ).
module SB_PLL40_CORE (
    input REFERENCECLK, EXTFEEDBACK, BYPASS, RESETB, LATCHINPUTVALUE, SDI, SCLK,
    input [7:0] DYNAMICDELAY,
    output reg PLLOUTGLOBAL = 0, LOCK = 0,
    output PLLOUTCORE, SDO
);
  parameter FEEDBACK_PATH = "", PLLOUT_SELECT = "", DIVR = 0, DIVF = 0, DIVQ = 0;
  parameter DELAY_ADJUSTMENT_MODE_FEEDBACK = "", DELAY_ADJUSTMENT_MODE_RELATIVE = "";
  parameter SHIFTREG_DIV_MODE = 0, FDA_FEEDBACK = 0, FDA_RELATIVE = 0, FILTER_RANGE = 0;
  parameter ENABLE_ICEGATE = 0, TEST_MODE = 0;

  realtime first, half_period;
  assign PLLOUTCORE = PLLOUTGLOBAL;

  initial begin
    wait (RESETB === 1 && BYPASS === 0 && FEEDBACK_PATH == "SIMPLE");
    @(negedge REFERENCECLK) @(posedge REFERENCECLK) first = $realtime;
    @(posedge REFERENCECLK) half_period = ($realtime - first) * (DIVR + 1) * (1 << DIVQ) / (DIVF + 1) / 2;
    LOCK <= #1000 1;
    forever #(half_period) PLLOUTGLOBAL = ~PLLOUTGLOBAL;
  end
endmodule
