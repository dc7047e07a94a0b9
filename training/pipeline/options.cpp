#include "credence/training/pipeline/options.h"

namespace credence {

TrainOptions TrainChoices::over(TrainOptions defaults) const {
  if (epochs) defaults.epochs = epochs;
  if (validation) defaults.validation = validation;
  defaults.batch_size = batch_size.value_or(defaults.batch_size);
  defaults.learning_rate = learning_rate.value_or(defaults.learning_rate);
  defaults.weight_decay = weight_decay.value_or(defaults.weight_decay);
  defaults.device = device;
  defaults.seed = seed;
  defaults.fused = fused;
  defaults.precision = precision;
  defaults.schedule = schedule.value_or(defaults.schedule);
  defaults.ranks = ranks;
  return defaults;
}

}  // namespace credence
