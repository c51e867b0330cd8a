// Every task that a back end runs. portable.hpp says what a task is.
#pragma once

#include <variant>

#include "kernels/cluster_totals.hpp"
#include "kernels/crowding.hpp"
#include "kernels/density.hpp"
#include "kernels/direct_labels.hpp"
#include "kernels/draw_sketch.hpp"
#include "kernels/extremes.hpp"
#include "kernels/farthest.hpp"
#include "kernels/grid.hpp"
#include "kernels/held_values.hpp"
#include "kernels/inertia.hpp"
#include "kernels/keyed_step.hpp"
#include "kernels/look_up.hpp"
#include "kernels/lottery.hpp"
#include "kernels/members.hpp"
#include "kernels/moves.hpp"
#include "kernels/pack_symbols.hpp"
#include "kernels/reduction.hpp"
#include "kernels/rounded_distances.hpp"
#include "kernels/scan.hpp"
#include "kernels/set_centers.hpp"
#include "kernels/symbol_step.hpp"
#include "kernels/unit_rows.hpp"
#include "kernels/update.hpp"
#include "kernels/weighted_rows.hpp"

namespace warptally::kernels {

using Task = std::variant<
    PackElements, GatherRows<float>, GatherRows<double>, Scan, AddSquares, FillCoarseCells,
    FillFineCells, UpdateCenters, RoundDistances<float>, RoundDistances<double>, FindCentralRows,
    MarkFarthest, CollectDistinct, MoveCopies, CountTickets, CollectWinners, CountWeightedRows,
    SkipWeightedRows, CheckKeys, FindExtremes, PlaceWindow, ListRows, FinishGroups,
    FinishSplitTotals, FinishStoredTotals, FindUnheldValue, DivideByWidths, CountCodes, PackSymbols,
    FindNearestSymbols, CommitLabels, UpdateModes, AddDistances, RoundDistances<int32_t>,
    SetCenters, MarkRepeats, AddInertia, DrawSketch, AddSquaresInBands, MoveEachRow, CountMoves,
    ClaimPlaces, ListMoves, AddMoves, MeasureLengths, NormaliseCenters, EstimateDistances,
    FindCrowdedTrials, RoundAllDistances<float>, RoundAllDistances<double>,
    RoundAllDistances<int32_t>, LookUpRows, LabelDirectly>;

}  // namespace warptally::kernels
