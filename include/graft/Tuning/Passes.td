#ifndef GRAFT_TUNING_PASSES_TD
#define GRAFT_TUNING_PASSES_TD

include "mlir/Pass/PassBase.td"

def TuneSchedules : Pass<"graft-tune-schedules", "::mlir::ModuleOp"> {
  let summary = "Choose each CPU kernel's schedule by measuring";
  let description = [{
    This takes the place of `graft-choose-schedules`. A kernel that has a
    schedule keeps it. Any other starts from the one that the heuristics choose,
    and takes a neighbouring one for as long as that is clearly faster and gives
    the same results. The kernels that take longest get most of the time.

    The kernels run in this process, on as many threads as `OMP_NUM_THREADS`
    says, so the module must be for this machine's processor. What is found
    stays in Graft's cache. Remarks give each kernel's default and best time.

    For example,
    `graft-opt --graft-form-kernels --graft-tune-schedules=seconds=0.5`
    takes

    ```mlir
    func.func @forward(%x: tensor<8192xf32>) -> tensor<8192xf32> {
      %0 = graft.unary neg %x : tensor<8192xf32>
      return %0 : tensor<8192xf32>
    }
    ```

    and gives

    ```mlir
    func.func private @loop_kernel(...) ... attributes {...
        graft.schedule = #schedule.cpu_loop<width = ..., block = ...>}
    ```
  }];
  let options = [
    Option<"seconds", "seconds", "double", "::graft::kDefaultTuningSeconds",
           "The time limit; 60 by default">];
}

#endif // GRAFT_TUNING_PASSES_TD
