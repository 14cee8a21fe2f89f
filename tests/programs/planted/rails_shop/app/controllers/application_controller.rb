class ApplicationController < ActionController::Base
  before_action :count_visit

  private

  def count_visit
    session[:visits] = session[:visits].to_i + 1
  end
end
