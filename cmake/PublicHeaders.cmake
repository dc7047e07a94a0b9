# The headers that programs may include. Only these, and the ones that they include, are installed.
set(CREDENCE_PUBLIC_HEADERS
  models/bnn.h models/ensemble.h models/flow.h models/image_flow.h models/logistic.h models/logistic/fit.h
  models/mdn.h models/naive_bayes.h models/vae.h
  # For models of one's own.
  models/distributions/all.h models/bayesian_net/auto_posterior.h models/bayesian_net/variational.h
  models/bijectors/autoregressive.h models/bijectors/flow_distribution.h models/bijectors/planar.h
  models/predictives/mixture_predictive.h models/predictives/weighted_sample.h

  datasets/characters.h datasets/csv_writer.h datasets/output_file.h datasets/problems.h datasets/table.h
  datasets/readers/glyph_reader.h datasets/readers/image_reader.h datasets/readers/png.h datasets/readers/table_reader.h
  datasets/readers/table_writer.h datasets/schema.h

  training/trainer.h training/inference/inference.h training/inference/predictive.h training/mpi/mpi_ranks.h
  training/pipeline/pipeline.h training/pipeline/sweep.h training/pipeline/draws_file.h training/pipeline/image_tools.h
  training/pipeline/forecasting.h training/pipeline/writing.h training/pipeline/families.h training/pipeline/families/network_families.h)
