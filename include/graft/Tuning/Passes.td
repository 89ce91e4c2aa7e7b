#ifndef GRAFT_TUNING_PASSES_TD
#define GRAFT_TUNING_PASSES_TD

include "mlir/Pass/PassBase.td"

def TuneClaims : Pass<"graft-tune-claims", "::mlir::ModuleOp"> {
  let summary = "Choose between cuBLASLt and Graft's kernels by measuring";
  let description = [{
    This follows `graft-claim`, in which the delegate `cublaslt` goes by a
    product's size. The products that it can take are cut out with the ops that
    Graft might fuse with them. They are compiled with the delegate and without,
    tuned, and timed on this machine's first GPU or in the simulator. The
    delegate gets them only if it is clearly faster. What is not measured in time
    stays as it was. What is found stays in Graft's cache, and remarks give both
    times.

    For example,
    `graft-opt --remarks-filter=graft-tune-claims --graft-claim=target=cuda-sim --graft-tune-claims="target=cuda-sim seconds=4"`
    takes

    ```mlir
    !t = tensor<2x2xf32>
    func.func @forward(%x: !t, %w: !t) -> !t attributes {graft.delegates = [
        #graft.delegate<name = "cublaslt", library = "libGraftDelegate-cublaslt.so">]} {
      %0 = graft.linear %x, %w : (!t, !t) -> !t
      return %0 : !t
    }
    ```

    and gives

    ```text
    remark: ... Category:graft-tune-claims ...
    ```
  }];
  let options = [
    Option<"target", "target", "std::string", "\"cuda\"", "cuda or cuda-sim">,
    Option<"arch", "arch", "std::string", "\"\"", "The GPU's architecture">,
    Option<"seconds", "seconds", "double", "::graft::kDefaultTuningSeconds / 2",
           "The time limit; 30 by default">];
}

def TuneSchedules : Pass<"graft-tune-schedules", "::mlir::ModuleOp"> {
  let summary = "Choose each kernel's schedule by measuring";
  let description = [{
    This takes the place of `graft-choose-schedules`. A kernel that has a
    schedule keeps it. Any other starts from the one that the heuristics choose,
    and takes a neighbouring one for as long as that is clearly faster and gives
    the same results. The kernels that take longest get most of the time.

    The kernels run in this process, so the module must be for this machine's
    processor, its first GPU or the simulator. On the processor they have as many
    threads as `OMP_NUM_THREADS` says. What is found stays in Graft's cache.
    Remarks give each kernel's default and best time.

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
