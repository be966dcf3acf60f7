#include "model/launch.hpp"

#include <gtest/gtest.h>

namespace rv {
namespace {

Variables with(Variables variables, const Variables& changes) {
  for (const auto& [name, value] : changes) variables[name] = value;
  return variables;
}

Variables batch_script() {
  return {
      {"SLURM_JOB_ID", "7"}, {"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}, {"SLURM_TASK_PID", "9"}};
}

Variables step_task(const char* task) {
  return with(batch_script(), {{"SLURM_STEP_ID", "0"}, {"SLURM_PROCID", task}});
}

TEST(Launch, TasksOfAStepShareAnIdThatNoOtherStepOrRequeueHas) {
  const Launch first = find_launch(step_task("0"), {});
  const Launch last = find_launch(step_task("3"), {});
  EXPECT_EQ(first.id, last.id);
  EXPECT_EQ(last.task, 3);
  EXPECT_EQ(last.tasks, 4);
  EXPECT_NE(first.id, find_launch(with(step_task("0"), {{"SLURM_STEP_ID", "1"}}), {}).id);
  const Launch requeued = find_launch(with(step_task("0"), {{"SLURM_RESTART_COUNT", "2"}}), {});
  EXPECT_NE(first.id, requeued.id);
  EXPECT_EQ(requeued.first_attempt, 3);
}

TEST(Launch, ABatchScriptOrAnInteractiveShellIsNoTask) {
  for (const Variables& variables :
       {batch_script(), with(batch_script(), {{"SLURM_STEP_ID", "4294967290"}}),
        with(step_task("0"), {{"SLURM_PTY_PORT", "1"}})}) {
    EXPECT_FALSE(find_launch(variables, {"python"}).is_shared());
    EXPECT_FALSE(rank_in(variables));
  }
}

TEST(Launch, TheInnermostLauncherNumbersTheRanks) {
  const Variables mpi =
      with(step_task("1"), {{"OMPI_COMM_WORLD_RANK", "6"}, {"OMPI_COMM_WORLD_SIZE", "8"}});
  const Variables torch = with(mpi, {{"RANK", "13"}, {"WORLD_SIZE", "16"}});
  EXPECT_EQ(rank_in(mpi)->number, 6);
  EXPECT_EQ(find_launch(mpi, {}).task, 6);
  EXPECT_EQ(rank_in(torch)->number, 13);
  EXPECT_EQ(find_launch(torch, {}).tasks, 16);
  EXPECT_FALSE(rank_in({{"RANK", "first"}}));
  EXPECT_FALSE(rank_in({{"LOCAL_RANK", "1"}, {"NODE_RANK", "1"}}));
}

TEST(Launch, TorchrunsNodesAgreeHoweverTheirOptionsAreSpelled) {
  const Launch first = find_launch({}, {"/env/bin/torchrun", "--nnodes=2", "--node-rank=0",
                                        "--master-addr=node1", "--master-port=29500", "a.py"});
  const Launch second =
      find_launch({{"PET_NNODES", "2"}},
                  {"python", "-m", "torch.distributed.run", "--node_rank", "1", "--master_addr",
                   "node1", "--master_port", "29500", "a.py", "--nnodes", "5"});
  EXPECT_TRUE(first.is_shared());
  EXPECT_EQ(first.id, second.id);
  EXPECT_EQ(second.task, 1);
  EXPECT_NE(first.id, find_launch({}, {"torchrun", "--nnodes=2", "--master-addr=node3",
                                       "--master-port=29500", "a.py"})
                          .id);

  const Launch elastic = find_launch({}, {"torchrun", "--nnodes", "1:4", "--rdzv-id", "x", "a.py"});
  EXPECT_EQ(elastic.tasks, 4);
  EXPECT_FALSE(elastic.task);
  EXPECT_FALSE(find_launch({}, {"torchrun", "--nproc-per-node", "8", "a.py"}).is_shared());
}

}  // namespace
}  // namespace rv
