#pragma once

// The cost model for nests: how their work is laid out on threads.

#include "schedule/choose/traffic.h"

namespace lanecast::schedule {

bool runs_along_rows(const Traffic& traffic, const Rows& rows);
/// One class for a length that is known. Dynamic rows that run along memory get a launch for each range of lengths.
std::vector<LengthClass> length_classes(Chooser& chooser, const Nest& nest, const Traffic& traffic, const Rows& rows);

NestLayout lay_out_map(Chooser& chooser, const Nest& nest, const Traffic& traffic);
/// For a map that one workgroup of `threads` makes.
NestLayout lay_out_tile(Chooser& chooser, const Nest& nest, const Traffic& traffic, int threads);
NestLayout lay_out_rows(Chooser& chooser, const Nest& nest, const Traffic& traffic, const Rows& rows,
                        const LengthClass& lengths);
/// If `across`, neighbours in memory lie in different rows.
NestLayout lay_out_scan(Chooser& chooser, const Nest& nest, const Traffic& traffic, const Rows& rows,
                        const LengthClass& lengths, bool across);

/// The choices that those share.
class LayoutBuilder {
 protected:
  static constexpr double kLargeBody = 600;

  LayoutBuilder(Chooser& chooser, const Nest& nest, const Traffic& traffic, const std::string& role,
                std::vector<Term> axes);

  int choose(const std::string& knob, int preferred, std::vector<std::int64_t> values);
  /// Slots' worth of work under the choices so far.
  double items();
  /// One thread for each point.
  NestLayout plain();

  int choose_lanes(int natural, std::int64_t alignment);
  /// A short axis is unrolled if its points share work, or are neighbours in memory but too few for a vector.
  void choose_unrolled();
  void choose_outer_lanes(int natural, bool may_cross_rows);
  /// A thread takes neighbours along the axis where they share the most loads or work, if there is `work` to spare.
  void choose_copies(double work, int most);
  /// For threads on their own. `points` is all of the nest's work.
  void choose_slots(double points);
  void choose_team(int wanted, int most, double points);

  Chooser& chooser_;
  Terms& terms_;
  const Nest& nest_;
  const Traffic& traffic_;
  bool on_cpu_;
  int usual_threads_;
  bool has_loops_ = false;
  bool is_large_ = false;        ///< One point is already so much code that more copies would not pay.
  std::vector<Term> loop_axes_;  ///< Those on which some loop's extent depends.
  int unrolled_ = 1;
  NestLayout layout_;
  Tiling& tiling_ = layout_.tiling;
  RowLoop& loop_ = layout_.loop;

 private:
  bool divides_in_64_bits();

  std::string role_;
};

}  // namespace lanecast::schedule
